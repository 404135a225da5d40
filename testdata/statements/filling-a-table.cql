-- Later statements change the rows that a query has put in a table.
CREATE TABLE stock (item VARCHAR PRIMARY KEY, n INT);
INSERT INTO stock SELECT 'bolt', 1 UNION ALL SELECT 'nut', 2 UNION ALL SELECT 'pin', 3;
DELETE FROM stock WHERE item = 'bolt';
INSERT INTO stock VALUES ('nut', 20);
UPDATE stock SET n = n + 1;
SELECT * FROM stock ORDER BY item;

-- A query's rows replace those of earlier statements.
CREATE TABLE prices (item VARCHAR PRIMARY KEY, price INT);
INSERT INTO prices VALUES ('bolt', 5), ('nut', 6);
INSERT INTO prices SELECT 'bolt', 50;
SELECT * FROM prices ORDER BY item;

-- They enter at the statement's time.
AT 1000 DELETE FROM prices;
INSERT INTO prices SELECT 'nut', 7;
UPDATE prices SET price = price * 2;
