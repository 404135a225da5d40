-- Counts the valid payments of each second. The sample stream needs no broker; for a real topic, write
--   FROM 'kafka://localhost:9092/payments'
CREATE STREAM payments FROM 'demo://payments' TIMESTAMP BY dateTime WITH (rows = 300);

CREATE QUERY tps AS
  SELECT COUNT(dateTime) AS totalCountTPS
  FROM payments [RANGE 1 SECOND SLIDE 1 SECOND]
  WHERE amount > 0 AND brand IS NOT NULL;
