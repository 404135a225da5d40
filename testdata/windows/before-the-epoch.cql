-- Windows are multiples since the epoch on its other side too, and a table holds from the beginning of time.
CREATE TABLE names (id BIGINT PRIMARY KEY, name VARCHAR) FROM 'names.csv';
CREATE STREAM s FROM 'before-the-epoch.csv' TIMESTAMP BY at;
SELECT window_start, COUNT(*) AS n FROM s [HOP 20 SECONDS SLIDE 10 SECONDS];
SELECT name FROM s JOIN names USING (id);
SELECT n.name FROM s, 'names.csv' AS n WHERE n.id = s.id;
