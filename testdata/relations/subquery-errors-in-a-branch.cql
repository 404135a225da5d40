-- A subquery in a branch fails only on behalf of the rows that take the branch.
-- status: 3
CREATE STREAM s (k BIGINT, v BIGINT);
CREATE TABLE t (k BIGINT PRIMARY KEY, size BIGINT);

-- None of these fails: the branch keeps out the outer row's zero.
CREATE QUERY outer_zero AS SELECT k,
  CASE WHEN v <> 0 THEN (SELECT COUNT(*) FROM t WHERE size > 6 / v) END AS in_where,
  CASE WHEN v <> 0 THEN (SELECT SUM(size / v) FROM t) END AS in_argument,
  CASE WHEN v = 0 THEN -1 ELSE (SELECT size FROM t WHERE t.k = 6 / v) END AS in_key,
  v <> 0 AND 6 / v IN (SELECT k FROM t) AS in_operand,
  EXISTS (SELECT * FROM t WHERE size < 6 / v) OR v = 0 AS decided_after,
  COALESCE(CASE WHEN v = 0 THEN -1 END, (SELECT MAX(size / v) FROM t)) AS coalesced,
  DECODE(v, 0, -1, (SELECT MAX(size / v) FROM t)) AS decoded,
  CASE WHEN (SELECT COUNT(*) FROM t WHERE t.k <= v) > 0 THEN (SELECT MAX(size / v) FROM t) END AS after_another
FROM s;
CREATE QUERY filtered AS SELECT SUM((SELECT MAX(size / v) FROM t)) FILTER (WHERE v > 0) AS total FROM s [ROWS 2];

-- Nor do these, as no row that takes the branch asks about the table's zero.
CREATE QUERY inner_zero AS SELECT k,
  CASE WHEN k > 1 THEN (SELECT COUNT(*) FROM t WHERE t.k = s.k AND 10 / size > 1) END AS in_where,
  CASE WHEN k > 1 THEN (SELECT SUM(10 / size) FROM t WHERE t.k = s.k) END AS in_argument,
  CASE WHEN k > 1 THEN (SELECT 1 FROM t WHERE t.k = s.k HAVING 10 / SUM(size) > 1) END AS in_having,
  CASE WHEN k > 1 THEN 2 IN (SELECT 10 / size FROM t WHERE t.k = s.k) END AS in_list,
  CASE WHEN k > 3 THEN (SELECT k FROM t WHERE 10 / size = s.k) END AS in_key,
  CASE WHEN k > 3 THEN (SELECT SUM(10 / size) FROM t) END AS uncorrelated,
  CASE WHEN k > 3 THEN k IN (SELECT 10 / size FROM t UNION SELECT k FROM t) END AS in_a_union
FROM s;
CREATE QUERY windowed AS SELECT a.k, CASE WHEN a.k > 1 THEN (SELECT SUM(6 / b.v) FROM s [RANGE 2 SECONDS] AS b WHERE b.k = a.k) END AS total
FROM s [ROWS 1] AS a;

-- Here the third row does ask, so the table's row is bad then, and the sum is that of the others.
CREATE QUERY asked AS SELECT k, CASE WHEN k = 3 THEN (SELECT SUM(10 / size) FROM t) END AS total FROM s;
CREATE QUERY bad AS SELECT `query`, reason FROM errors;

INSERT INTO t VALUES (1, 0), (2, 5);
AT 1000 INSERT INTO s VALUES (1, 0);
AT 2000 INSERT INTO s VALUES (2, 3);
AT 3000 INSERT INTO s VALUES (3, 6);
