-- The rows of another table enter in the order of the statements too.
CREATE TABLE listed (item VARCHAR PRIMARY KEY, price INT);
CREATE TABLE prices (item VARCHAR PRIMARY KEY, price INT);
INSERT INTO listed VALUES ('bolt', 1), ('nut', 2), ('pin', 3);
INSERT INTO prices VALUES ('bolt', 100);
INSERT INTO prices SELECT * FROM listed;
UPDATE prices SET price = 20 WHERE item = 'nut';
DELETE FROM prices WHERE item = 'pin';
SELECT * FROM prices ORDER BY item;

-- The copy goes on following its source.
AT 1000 INSERT INTO listed VALUES ('rod', 4);
