-- The three merchants with the most turnover in the last 10 seconds, every 5.
CREATE STREAM payments FROM 'demo://payments' TIMESTAMP BY dateTime WITH (rows = 1000);

CREATE QUERY top_merchants AS
  SELECT window_end, merchant, ROUND(SUM(amount), 2) AS turnover
  FROM payments [HOP 10 SECONDS SLIDE 5 SECONDS]
  GROUP BY merchant
  ORDER BY turnover DESC LIMIT 3;
