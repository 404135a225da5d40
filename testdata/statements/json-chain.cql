-- A long chain of indexes, and indexes at the ends of their range.
SELECT '[[[[[[[[[[[[[[[[7, 8]]]]]]]]]]]]]]]]' -> 0 -> 0 -> 0 -> 0 -> 0 -> 0 -> 0 -> 0 -> 0 -> 0 -> 0 -> 0 -> 0 -> 0 -> 0 ->> 1 AS deep,
  '[1, 2]' -> -1 AS last, '[1, 2]' -> 9223372036854775807 AS beyond;
