-- status: 3
-- A condition raises an error only for a row that it is asked about. A bad skip still gives its match.
CREATE STREAM parts (n BIGINT, size BIGINT);

CREATE QUERY in_define AS
  SELECT * FROM parts MATCH_RECOGNIZE (MEASURES A.n AS a PATTERN (A B) DEFINE A AS n > 1, B AS 10 / size > 0);

CREATE QUERY asked AS
  SELECT * FROM parts MATCH_RECOGNIZE (MEASURES A.n AS a PATTERN (A B) DEFINE A AS n > 2, B AS 10 / size > 0);

CREATE QUERY in_measure AS
  SELECT * FROM parts MATCH_RECOGNIZE (MEASURES A.n AS a, SUM(10 / size) AS total PATTERN (A B));

CREATE QUERY to_first_row AS
  SELECT * FROM parts MATCH_RECOGNIZE (MEASURES A.n AS a AFTER MATCH SKIP TO A PATTERN (A B{4}));

CREATE QUERY to_absent AS
  SELECT * FROM parts MATCH_RECOGNIZE (MEASURES A.n AS a AFTER MATCH SKIP TO FIRST B PATTERN (A B?) DEFINE A AS n = 3, B AS size > 9);

CREATE QUERY in_filter AS
  SELECT a.n AS a, b.n AS b MATCHING a := parts(n = 3) FOLLOWED BY b := parts(10 / size = a.size);

CREATE QUERY bad AS SELECT query, reason FROM errors;

AT 1000 INSERT INTO parts VALUES (1, 0);
AT 2000 INSERT INTO parts VALUES (2, 0);
AT 3000 INSERT INTO parts VALUES (3, 2);
AT 4000 INSERT INTO parts VALUES (4, 0);
AT 5000 INSERT INTO parts VALUES (5, 5);
AT 6000 INSERT INTO parts VALUES (6, 1);
