-- A retained event that does not take the branch is not emitted again when another event of its key does.
CREATE STREAM s (k BIGINT, v BIGINT);
CREATE STREAM u (k BIGINT, v BIGINT);
SELECT k, v, CASE WHEN v <> 0 THEN (SELECT COUNT(*) FROM u AS b RETAIN 2 EVENTS WHERE b.k = a.k) END AS n FROM s AS a RETAIN 3 EVENTS;
AT 1000 INSERT INTO s VALUES (1, 0);
AT 2000 INSERT INTO s VALUES (1, 7);
