-- A row at the deadline itself still breaks the pattern, and a deadline after the end of input never comes.
CREATE STREAM doors (door VARCHAR, state VARCHAR);

CREATE QUERY once AS
  SELECT * FROM doors MATCH_RECOGNIZE (
    PARTITION BY door MEASURES COUNT(STILL.*) AS reports
    INCLUDE TIMER EVENTS PATTERN (OPENED STILL*) DURATION 10 SECONDS
    DEFINE OPENED AS state = 'open', STILL AS state <> 'shut'
  );

CREATE QUERY again AS
  SELECT * FROM doors MATCH_RECOGNIZE (
    PARTITION BY door MEASURES NOW() - OPENED.ELEMENT_TIME AS open_for
    INCLUDE TIMER EVENTS PATTERN (OPENED STILL*) DURATION MULTIPLES OF 10 SECONDS
    DEFINE OPENED AS state = 'open', STILL AS state <> 'shut'
  );

AT 1000 INSERT INTO doors VALUES ('front', 'open'), ('back', 'open');
AT 4000 INSERT INTO doors VALUES ('front', 'open');
AT 11000 INSERT INTO doors VALUES ('back', 'shut');
AT 35000 INSERT INTO doors VALUES ('front', 'shut'), ('back', 'open');
ADVANCE TIME TO 44999;
