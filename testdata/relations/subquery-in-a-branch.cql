-- A subquery's value raises no error in a branch that is not taken.
CREATE STREAM s (k BIGINT, v BIGINT);
CREATE TABLE t (k BIGINT PRIMARY KEY, size BIGINT);
SELECT CASE WHEN v > 1 THEN (SELECT 10 / (v - 1)) END AS alone,
  CASE WHEN k > 1 THEN (SELECT 10 / size FROM t WHERE t.k = s.k) END AS looked_up,
  CASE WHEN k = 2 THEN (SELECT 10 / COUNT(*) FROM t WHERE t.k < s.k) END AS counted
FROM s;
INSERT INTO t VALUES (1, 0), (2, 5);
AT 1000 INSERT INTO s VALUES (1, 1), (2, 3), (3, 6);
