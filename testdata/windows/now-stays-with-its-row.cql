-- A row leaves as it entered, so NOW() in it is the time at which it was made.
CREATE STREAM s (v BIGINT);
CREATE QUERY plain AS SELECT v, NOW() AS made FROM s [RANGE 2];
CREATE QUERY counted AS SELECT COUNT(*) AS n, NOW() AS made FROM s [RANGE 2];
AT 1000 INSERT INTO s VALUES (1);
AT 2000 INSERT INTO s VALUES (1);
ADVANCE TIME TO 4000;
