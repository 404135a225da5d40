-- A row between two windows enters none, so the query does not run on for it.
CREATE STREAM s (v BIGINT);
DSTREAM(SELECT v FROM s [HOP 1 SECOND SLIDE 3 SECONDS]);
AT 500 INSERT INTO s VALUES (1);
AT 3500 INSERT INTO s VALUES (2);
AT 4000 INSERT INTO s VALUES (3);
