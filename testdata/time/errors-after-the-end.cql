-- The window would empty only after the query's end, so nothing divides by zero.
CREATE STREAM s (v BIGINT);
SELECT 100 / COUNT(*) AS share FROM s [RANGE 5];
AT 1000 INSERT INTO s VALUES (1);
