-- A bad row is shown with the columns of the input that it came from, or for a group with those of its result.
-- status: 3
CREATE STREAM s (a BIGINT, b BIGINT, c BIGINT);
CREATE STREAM u (x BIGINT);
CREATE QUERY matched AS SELECT l.a MATCHING EVERY l := s FOLLOWED BY r := u(1 / x > l.a);
CREATE QUERY summed AS SELECT b, SUM(a) AS total FROM s [ROWS 2] GROUP BY b;
CREATE QUERY bad AS SELECT `query`, raw FROM errors;
AT 1000 INSERT INTO s VALUES (9223372036854775807, 2, 3);
AT 2000 INSERT INTO s VALUES (1, 2, 3);
AT 3000 INSERT INTO u VALUES (0);
