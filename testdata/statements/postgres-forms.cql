-- PostgreSQL's spellings of operators and casts.
CREATE QUERY numbers AS SELECT 2 * 2 ^ 3 AS power, 1 = ANY (ARRAY[1, 2]) AS any, 2 < ALL (2, 3) AS "every";
CREATE QUERY patterns AS SELECT 'ab' ~ 'b' AS found, 'a' !~* 'A' AS absent;
CREATE QUERY documents AS SELECT j -> 'a' -> -1 AS last, j -> 'a' ->> 0 AS first, j -> 'a' -> -3 AS none FROM (SELECT '{"a": [5, 6]}'::JSON AS j);
CREATE QUERY dates AS
  SELECT t::DATE AS day, TRY_CAST('x' AS DATE) AS bad, t + INTERVAL '1 month' AS later, t - INTERVAL '2' YEAR AS earlier, t AT TIME ZONE 'Asia/Tokyo' AS tokyo
  FROM (SELECT TIMESTAMP '2026/1/31 9:00 Europe/Berlin' AS t);
