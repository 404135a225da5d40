-- A file without TIMESTAMP BY is one step, so SQL over it gives one plain result.
CREATE STREAM sales FROM 'sales.csv';
CREATE QUERY totals AS SELECT region, SUM(amount) AS total FROM sales GROUP BY 1 HAVING total > 1 ORDER BY total DESC;
CREATE QUERY best AS SELECT item FROM sales ORDER BY amount DESC LIMIT 2;
CREATE QUERY nothing AS SELECT COUNT(*) AS n, MAX(amount) AS most FROM sales WHERE amount < 0;
CREATE QUERY ranks AS SELECT item, ROW_NUMBER() OVER (PARTITION BY region ORDER BY amount DESC) AS place,
  amount * 100 / SUM(amount) OVER (PARTITION BY region) AS share FROM sales;
CREATE QUERY above AS SELECT item FROM sales AS a WHERE amount > (SELECT AVG(amount) FROM sales AS b WHERE b.region = a.region);
CREATE QUERY running AS SELECT region, SUM(SUM(amount)) OVER (ORDER BY region) AS so_far FROM sales GROUP BY region;
CREATE QUERY moving AS ISTREAM(SELECT SUM(amount) AS total FROM sales [ROWS 2]);
CREATE QUERY named AS WITH big (what) AS (SELECT item FROM sales WHERE amount > 20) SELECT what FROM big UNION SELECT 'none' ORDER BY 1 DESC;
