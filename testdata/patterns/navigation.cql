-- Offsets, navigation around an expression, and NEXT, which makes a match wait for the row that it reads.
CREATE STREAM gauge (n BIGINT, level BIGINT, note VARCHAR);

CREATE QUERY offsets AS
  SELECT * FROM gauge MATCH_RECOGNIZE (
    MEASURES FIRST(UP.n, 1) AS second_up, LAST(UP.n, 1) AS last_but_one, PREV(FIRST(n)) AS before_it,
      PREV(COALESCE(note, 'none'), 4) AS far_back, NEXT(DOWN.level) AS after_it, SUM(UP.level - PREV(UP.level)) AS climb,
      LISTAGG(CLASSIFIER(), ' ') AS shape
    PATTERN (LOW UP+ DOWN)
    DEFINE UP AS level > PREV(level), DOWN AS level < UP.level
  );

CREATE QUERY peaks AS
  SELECT * FROM gauge MATCH_RECOGNIZE (
    MEASURES TOP.n AS top, AFTERWARDS.n AS afterwards
    PATTERN (TOP AFTERWARDS)
    DEFINE TOP AS level > PREV(level) AND level > NEXT(level)
  );

AT 1000 INSERT INTO gauge VALUES (1, 5, NULL);
AT 2000 INSERT INTO gauge VALUES (2, 7, NULL);
AT 3000 INSERT INTO gauge VALUES (3, 9, 'high');
AT 4000 INSERT INTO gauge VALUES (4, 4, NULL);
AT 5000 INSERT INTO gauge VALUES (5, 2, NULL);
AT 6000 INSERT INTO gauge VALUES (6, 8, NULL);
AT 7000 INSERT INTO gauge VALUES (7, 3, NULL);
ADVANCE TIME TO 9000;
