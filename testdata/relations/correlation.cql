-- A subquery reads the query around it from every clause.
CREATE STREAM s (k VARCHAR, v BIGINT);
CREATE STREAM u (k VARCHAR, w BIGINT);
CREATE TABLE t (k VARCHAR PRIMARY KEY, r BIGINT);
CREATE QUERY no_from AS SELECT k, (SELECT v) AS x FROM s;
CREATE QUERY over_a_file AS
  SELECT k, (SELECT COUNT(*) FROM 'scores.csv' f WHERE f.k = s.k) AS n, (SELECT MAX(x) FROM 'scores.csv' WHERE x <= v) AS top FROM s;
CREATE QUERY inner_on AS SELECT k FROM s WHERE EXISTS (SELECT 1 FROM t JOIN t other ON t.k = other.k AND other.k = s.k);
CREATE QUERY left_on AS SELECT k, (SELECT COUNT(other.k) FROM t LEFT JOIN t other ON t.k = other.k AND other.k = s.k) AS n FROM s;
CREATE QUERY in_union AS SELECT k FROM s WHERE v IN (SELECT 2 UNION SELECT w - 9 FROM u [RANGE 2] WHERE u.k = s.k);
CREATE QUERY in_except AS SELECT k, (SELECT r FROM t EXCEPT SELECT r FROM t WHERE t.k = s.k ORDER BY 1 LIMIT 1) AS x FROM s;
CREATE QUERY in_unnest AS SELECT k, (SELECT SUM(x) FROM UNNEST(JSON_ARRAY(v, 10)) x) AS total FROM s;
CREATE QUERY in_from AS SELECT k, (SELECT COUNT(*) FROM (SELECT * FROM t WHERE t.k >= s.k) later) AS n FROM s;
CREATE QUERY lateral_top AS SELECT s.k, x.r FROM s, LATERAL (SELECT r FROM t WHERE r >= v ORDER BY r LIMIT 1) x;
CREATE QUERY lateral_left AS SELECT s.k, w FROM s [ROWS 2] LEFT JOIN LATERAL (SELECT w FROM u [RANGE 3] WHERE u.k = s.k) x ON w > v;
INSERT INTO t VALUES ('a', 1), ('c', 3);
AT 1000 INSERT INTO s VALUES ('a', 1), ('b', 2);
AT 2000 INSERT INTO u VALUES ('a', 10);
AT 3000 INSERT INTO s VALUES ('c', NULL);
ADVANCE TIME TO 6000;
