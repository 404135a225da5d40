-- Columns keep the name that they were declared with, and no name is lost to another.
CREATE STREAM a (Id BIGINT, `the value` BIGINT);
CREATE STREAM b (Id BIGINT, note VARCHAR);
CREATE VIEW renamed (x, y) AS SELECT * FROM a;
CREATE FUNCTION twice(n) AS n * 2;
CREATE FUNCTION label(n BIGINT, unit VARCHAR) AS twice(n) || ' ' || unit;
CREATE QUERY written AS SELECT ID, `THE VALUE` + 1, label(id, 'kg'), id FROM a;
CREATE QUERY both AS SELECT a.id, b.id FROM a, b;
CREATE QUERY bundled AS SELECT * FROM renamed JOIN b ON x = id;
CREATE QUERY merged AS SELECT id, note FROM a [ROWS 1] FULL JOIN b [ROWS 1] USING (id);
AT 1000 INSERT INTO a VALUES (1, 10);
AT 2000 INSERT INTO b (note, id) VALUES ('first', 1), ('second', 2);
