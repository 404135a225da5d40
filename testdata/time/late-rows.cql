-- status: 3
-- A row is late for a window, and never for a query without one.
CREATE STREAM s (ts BIGINT, v BIGINT) TIMESTAMP BY ts LATENESS 1 SECOND;
CREATE QUERY summed AS SELECT SUM(v) AS total FROM s [TUMBLE 10 SECONDS];
CREATE QUERY each AS SELECT v FROM s;
CREATE QUERY bad AS SELECT source, raw FROM errors;
INSERT INTO s VALUES (5000, 1), (4000, 2), (3999, 4);
ADVANCE TIME TO 8000;
INSERT INTO s VALUES (6999, 8), (7000, 16);
