-- A count is 0 before its stream's first row, and a subquery can be a group's key or stand in an outer join's ON.
CREATE STREAM s (k VARCHAR);
CREATE TABLE scores FROM 'scores.csv';
CREATE QUERY early AS SELECT k, (SELECT COUNT(*) FROM s [RANGE 1]) AS n FROM scores WHERE x = 5;
CREATE QUERY grouped AS SELECT (SELECT MAX(x) FROM scores WHERE scores.k = s.k) AS x, COUNT(*) AS n FROM s [TUMBLE 2] GROUP BY 1;
CREATE QUERY in_on AS
  SELECT s.k, x FROM s LEFT JOIN scores
    ON scores.k = s.k AND x < (SELECT MAX(x) FROM scores) AND x IN (SELECT COUNT(*) FROM scores other WHERE other.k = scores.k);
AT 1000 INSERT INTO s VALUES ('a'), ('a'), ('z');
ADVANCE TIME TO 2000;
