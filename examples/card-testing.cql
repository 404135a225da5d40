-- A thief tries a stolen card with tiny payments before the large one.
CREATE STREAM payments (card BIGINT, amount DECIMAL(10,2), merchant VARCHAR);

CREATE QUERY suspects AS
  SELECT * FROM payments MATCH_RECOGNIZE (
    PARTITION BY card
    MEASURES COUNT(probe.amount) AS probes, theft.amount AS amount, theft.merchant AS merchant
    PATTERN (probe{3,} theft) WITHIN 10 MINUTES
    DEFINE probe AS amount < 2, theft AS amount > 500
  ) AS m;

AT 1000 INSERT INTO payments VALUES (1, 0.99, 'music'), (2, 1.50, 'bakery');
AT 9000 INSERT INTO payments VALUES (1, 1.00, 'charity');
AT 20000 INSERT INTO payments VALUES (1, 0.50, 'games'), (2, 640.00, 'airline');
AT 65000 INSERT INTO payments VALUES (1, 899.00, 'electronics');
