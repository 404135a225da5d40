-- status: 3
-- A row that fails is reported once, as it enters, and the others go on.
CREATE STREAM s (a BIGINT, b BIGINT);
CREATE QUERY ratio AS SELECT a / b AS r FROM s [RANGE 1];
CREATE QUERY guarded AS SELECT a FROM s WHERE b <> 0 AND a / b > 1;
CREATE QUERY total AS SELECT SUM(a) AS total FROM s [ROWS 2];
CREATE QUERY bad AS SELECT * FROM errors;
AT 1000 INSERT INTO s VALUES (6, 0), (6, 3);
AT 3000 INSERT INTO s VALUES (9223372036854775807, 1);
AT 3500 INSERT INTO s VALUES (-1, 1);
