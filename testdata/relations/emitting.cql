-- Results keep their names through casts and hidden sort keys, and stream operators stand in FROM.
CREATE STREAM s (k VARCHAR, v BIGINT);
CREATE QUERY mixed AS SELECT v FROM s WHERE k = 'b' UNION ALL SELECT 0.5e0 FROM s WHERE k = 'b';
CREATE QUERY long_name AS SELECT k AS `a name that is a good deal longer than the sixty characters of a label` FROM s WHERE k = 'b' ORDER BY v;
CREATE QUERY gone AS DSTREAM(SELECT * FROM s [RANGE 2]) DIFFERENCE USING (k);
CREATE QUERY expired AS SELECT COUNT(*) AS n FROM DSTREAM(SELECT k FROM s [RANGE 2]) [TUMBLE 5];
CREATE QUERY filtered AS SELECT k FROM s RETAIN 2 EVENTS HAVING v > 2;
AT 1000 INSERT INTO s VALUES ('a', 1), ('b', 2);
AT 2000 INSERT INTO s VALUES ('a', 3);
ADVANCE TIME TO 6000;
