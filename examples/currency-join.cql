-- EQL: prices each forward quote with the latest interest rate for its currency pair and term,
-- and prices it again whenever that rate changes.
CREATE STREAM Quote (pair VARCHAR, days INT, spot DECIMAL(10,4));
CREATE STREAM Interest (pair VARCHAR, days INT, rate DECIMAL(6,4));

INSERT INTO Forward (pair, days, price)
  SELECT q.pair, q.days, CAST(q.spot * (1 + i.rate * q.days / 360) AS DECIMAL(10,4))
  FROM Quote q, Interest i RETAIN 1 EVENT PARTITION BY pair, days
  WHERE q.pair = i.pair AND q.days = i.days;

CREATE QUERY forwards AS SELECT * FROM Forward;

AT 1000 INSERT INTO Interest VALUES ('EURUSD', 90, 0.0200), ('USDJPY', 30, -0.0450);
AT 2000 INSERT INTO Quote VALUES ('EURUSD', 90, 1.0800);
AT 3000 INSERT INTO Quote VALUES ('USDJPY', 30, 150.2000), ('GBPUSD', 30, 1.2700);
AT 4000 INSERT INTO Interest VALUES ('EURUSD', 90, 0.0250);
