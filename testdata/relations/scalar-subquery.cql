-- status: 3
CREATE STREAM s (k BIGINT);
CREATE TABLE t (k BIGINT, v VARCHAR);
SELECT k, (SELECT v FROM t WHERE t.k = s.k) AS v, (SELECT COUNT(*) FROM t WHERE t.k < s.k) AS below,
  (SELECT v FROM t WHERE t.k <= s.k ORDER BY t.k DESC, v LIMIT 1) AS nearest FROM s;
SELECT reason FROM errors;
INSERT INTO t VALUES (1, 'one'), (2, 'two'), (2, 'deux');
AT 1000 INSERT INTO s VALUES (1), (2), (3), (NULL);
AT 2000 DELETE FROM t WHERE v = 'deux';
AT 3000 INSERT INTO s VALUES (2);
