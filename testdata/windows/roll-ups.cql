-- A second's count belongs to the minute that it started in, through a view, a subquery or an INSERT.
CREATE STREAM s (v BIGINT);
CREATE VIEW seconds AS SELECT window_end, COUNT(*) AS n FROM s [TUMBLE 1 SECOND];
INSERT INTO counted SELECT COUNT(*) AS n FROM s [TUMBLE 1 SECOND];
CREATE QUERY by_view AS SELECT window_end, SUM(n) AS total FROM seconds [TUMBLE 1 MINUTE];
CREATE QUERY by_insert AS SELECT SUM(n) AS total FROM counted [HOP 2 MINUTES SLIDE 1 MINUTE];
CREATE QUERY by_subquery AS SELECT MAX(n) AS peak FROM (SELECT COUNT(*) AS n FROM s [TUMBLE 1 SECOND]) [TUMBLE 1 MINUTE];
AT 59999 INSERT INTO s VALUES (1), (2);
AT 60000 INSERT INTO s VALUES (3);
