-- OVER may be partitioned and ordered by aggregates, whether or not they are selected.
CREATE STREAM visits FROM 'visits.csv';
CREATE QUERY ranked AS SELECT page, RANK() OVER (ORDER BY SUM(seconds) DESC) AS place FROM visits GROUP BY page;
CREATE QUERY named AS SELECT page, SUM(seconds) AS total, ROW_NUMBER() OVER w AS place FROM visits GROUP BY page
  WINDOW w AS (PARTITION BY COUNT(*) ORDER BY SUM(seconds));
