-- A stream takes a relation's changes with their sign, unless the query says ISTREAM.
CREATE STREAM s (v BIGINT);
INSERT INTO changes SELECT COUNT(*) AS n FROM s;
INSERT INTO news (total) ISTREAM(SELECT COUNT(*) FROM s);
SELECT * FROM changes;
SELECT * FROM news;
AT 1000 INSERT INTO s VALUES (1);
AT 2000 INSERT INTO s VALUES (1);
