// Each example runs with nothing installed, in any order, and any number of times.

const payments = `CREATE STREAM IF NOT EXISTS payments FROM 'demo://payments' TIMESTAMP BY dateTime;`;

export const examples = [
  {
    title: "Payments per second",
    script: `-- Counts the valid payments of each second. The sample stream needs no broker.
${payments}

CREATE OR REPLACE QUERY tps AS
  SELECT COUNT(dateTime) AS totalCountTPS
  FROM payments [RANGE 1 SECOND SLIDE 1 SECOND]
  WHERE amount > 0 AND brand IS NOT NULL;
`,
  },
  {
    title: "Turnover by brand",
    script: `-- Each number gets a chart, with a line for each brand.
${payments}

CREATE OR REPLACE QUERY by_brand AS
  SELECT brand, COUNT(*) AS payments, ROUND(SUM(amount), 2) AS turnover
  FROM payments [RANGE 10 SECONDS SLIDE 1 SECOND]
  WHERE brand IS NOT NULL
  GROUP BY brand;
`,
  },
  {
    title: "Join with a table",
    script: `-- Without a slide the result is a relation, whose rows change in place.
${payments}
CREATE TABLE IF NOT EXISTS fees (brand VARCHAR PRIMARY KEY, percent DECIMAL(4,2));
INSERT INTO fees VALUES ('Visa', 1.40), ('Mastercard', 1.55), ('Amex', 2.90);

CREATE OR REPLACE QUERY fees_earned AS
  SELECT p.brand, CAST(SUM(p.amount * f.percent / 100) AS DECIMAL(12,2)) AS earned
  FROM payments [RANGE 1 MINUTE] AS p JOIN fees AS f ON f.brand = p.brand
  GROUP BY p.brand;
`,
  },
  {
    title: "Find a pattern",
    script: `-- A small payment, and then a much larger one with the same card.
${payments}

CREATE OR REPLACE QUERY suspects AS
  SELECT * FROM payments MATCH_RECOGNIZE (
    PARTITION BY card
    MEASURES probe.amount AS probe, theft.amount AS theft, theft.merchant AS merchant
    PATTERN (probe theft) WITHIN 1 MINUTE
    DEFINE probe AS amount > 0 AND amount < 20, theft AS amount > 10 * probe.amount
  ) AS m;
`,
  },
  {
    title: "Explain a query",
    script: `-- Shows the operators of a query, and does not start it.
${payments}

EXPLAIN SELECT window_end, merchant, SUM(amount) AS turnover
  FROM payments [TUMBLE 1 MINUTE]
  GROUP BY merchant
  ORDER BY turnover DESC LIMIT 3;
`,
  },
];
