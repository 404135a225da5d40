-- A function may use the clock functions that take no brackets.
CREATE STREAM s (n BIGINT);
CREATE FUNCTION since_midnight() AS SYSTIMESTAMP - CURRENT_DATE;
CREATE QUERY q AS SELECT since_midnight() AS elapsed FROM s;
AT 86405000 INSERT INTO s VALUES (1);
