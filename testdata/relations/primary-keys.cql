-- status: 3
-- An UPDATE that would lose a row changes nothing, and keys may trade places.
CREATE TABLE t (k BIGINT PRIMARY KEY, v VARCHAR);
CREATE QUERY held AS SELECT * FROM t;
CREATE QUERY bad AS SELECT reason FROM errors;
AT 1 INSERT INTO t VALUES (1, 'a'), (2, 'b'), (NULL, 'c');
AT 2 UPDATE t SET k = 5;
AT 3 UPDATE t SET k = 2 WHERE k = 1;
AT 4 UPDATE t SET k = NULL WHERE k = 1;
AT 5 UPDATE t SET k = 3 - k;
AT 6 UPDATE t SET v = 'not this one' WHERE k = 1 AND v = 'a';
AT 7 DELETE FROM t WHERE 1 + 1 = k;
