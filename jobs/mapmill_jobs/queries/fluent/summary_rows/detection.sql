-- The labelled rows that have a number. A file's footer is what follows its last unlabelled row.
CREATE OR REPLACE TEMP TABLE labelled AS
WITH numbered AS (SELECT rowid AS position, * FROM marked WHERE list_count(amounts) > 0)
SELECT *, CASE $statistic ELSE 'all' END AS statistic, statistic IN ('sum', 'mean') AS is_major,
    position > last_position AS in_footer, position < first_position AS is_on_top
FROM numbered JOIN (SELECT file, min(position) AS first_position, max(position) AS last_position
    FROM numbered WHERE mark IS NULL GROUP BY file) USING (file)
WHERE mark IS NOT NULL;

-- A median needs all of its values in memory.
SET VARIABLE needs_median = (SELECT bool_or(statistic = 'median') FROM labelled);

-- Each column's statistics in each block of unlabelled rows. The block whose end is NULL is the whole file.
CREATE OR REPLACE TEMP TABLE blocks AS
SELECT file, column_index, block_end, count(*) AS size, sum(amount) AS total, min(amount) AS low, max(amount) AS high,
    var_samp(amount) AS variance, median(if(getvariable('needs_median'), amount, NULL)) AS median
FROM (SELECT marked.file, coalesce(position, 1::BIGINT << 62) AS block_end,
        generate_subscripts(marked.amounts, 1) AS column_index, unnest(marked.amounts) AS amount
    FROM marked ASOF LEFT JOIN labelled ON marked.file = labelled.file AND marked.rowid <= position
    WHERE marked.mark IS NULL)
WHERE abs(amount) < 1e100 GROUP BY GROUPING SETS ((file, column_index, block_end), (file, column_index));

CREATE OR REPLACE TEMP TABLE chosen AS
WITH cells AS (
    FROM (SELECT *, generate_subscripts(amounts, 1) AS column_index, unnest(amounts) AS amount FROM labelled)
    WHERE amount IS NOT NULL),
-- Pairs each number with the block above it, the block below it and the file. A table may have one total per year.
spans AS (
    SELECT 'above' AS span, * FROM cells AS c ASOF JOIN (FROM blocks WHERE block_end IS NOT NULL) AS b
        ON c.file = b.file AND c.column_index = b.column_index AND position >= block_end
    UNION ALL SELECT 'below', * FROM cells AS c ASOF JOIN (FROM blocks WHERE block_end IS NOT NULL) AS b
        ON c.file = b.file AND c.column_index = b.column_index AND position < block_end WHERE is_major
    UNION ALL SELECT span, * EXCLUDE (span) REPLACE (
            if(span = 'file', amount, sum(amount) OVER (PARTITION BY span, c.file, c.column_index, mark)) AS amount)
        FROM cells AS c JOIN blocks AS b ON c.file = b.file AND c.column_index = b.column_index AND block_end IS NULL,
            unnest(['file', 'label']) AS kinds(span)
        WHERE statistic = 'sum' OR (span = 'file' AND (is_major OR in_footer OR is_on_top))),
-- Rule 2. A statistic is computed before it is rounded for display, and so are the terms of a sum.
compared AS (
    SELECT *, CASE statistic
            WHEN 'mean' THEN [total / size] WHEN 'median' THEN [median] WHEN 'count' THEN [size] WHEN 'min' THEN [low]
            WHEN 'max' THEN [high] WHEN 'all' THEN [total, total / size]
            WHEN 'other' THEN [high - low, variance, sqrt(variance), sqrt(variance * (1 - 1 / size))] END AS expected,
        0.500001 / 10 ** strlen(rtrim(split_part(amount::VARCHAR, '.', 2), '0')) AS rounding,
        coalesce(if(statistic = 'sum', abs(amount - total) <= least(size / 2, abs(amount) / 200),
            list_min([abs(amount - value) FOR value IN expected]) <= rounding), false) AS is_equal,
        -- For example a year, or zero.
        low = high AND amount = low AS is_constant,
        statistic = 'sum' AND size > 1 AND span <> 'below'
            AND abs(amount) > greatest(-low, high, (greatest(-low, high) + abs(total)) / 2) AS is_near_sum
    FROM spans),
-- The other numbers of a total may be means or years, but none is below all the numbers of its column.
-- Two rows are too few to allow for that: the row numbers 1 and 2 add up to 3.
matched AS (
    SELECT position, bool_or(matches) AS matches, bool_or(repeats) AS repeats, bool_or(is_near_sum) AS is_near_sum
    FROM (SELECT position, bool_and(is_equal) AS repeats,
            bool_or(is_near_sum) AND bool_and(is_near_sum OR is_constant OR size > 2) AS is_near_sum,
            bool_or(is_equal AND NOT is_constant)
                AND bool_and(is_equal OR is_constant OR (is_major AND size > 2 AND amount >= low)) AS matches
        FROM compared GROUP BY position, is_major, span)
    GROUP BY position),
-- Rule 3.
candidates AS (
    SELECT *, regexp_full_match(mark, $unambiguous_label) AS is_unambiguous,
        bool_or(matches) OVER (PARTITION BY file ORDER BY position RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING
            EXCLUDE CURRENT ROW) OR count_if(matches) OVER (PARTITION BY file, mark) > 1 AS has_second_match,
        is_unambiguous OR is_near_sum OR (is_major AND is_only_text AND (in_footer OR regexp_matches(mark, ' (Total|Average)$$')))
            OR (is_only_text AND in_footer AND statistic NOT IN ('min', 'max') AND regexp_full_match(mark, '\S+'))
            OR (matches AND (in_footer OR statistic = 'sum' OR (is_only_text AND (is_major OR has_second_match IS TRUE))))
            AS is_candidate
    FROM labelled JOIN matched USING (position)),
-- A label that is common in the data is a candidate in a few rows by chance.
voted AS (
    SELECT *, is_candidate AND (in_footer OR avg(is_candidate::INTEGER) OVER (PARTITION BY file, mark) >= 0.5) AS is_flagged
    FROM candidates),
-- Rules 4 and 5. A label that may be a name, as Max or Mean Girls, needs a second match in its file.
classified AS (
    SELECT key, mark, is_unambiguous OR (is_only_text AND (matches OR repeats)
            AND (NOT regexp_matches(mark, '\bM(in|ax|IN|AX)\b|^(Mean|Count|All) [A-Z]') OR count_if(matches) OVER files > 1)) AS is_summary
    FROM voted WINDOW files AS (PARTITION BY file)
    QUALIFY is_flagged OR (bool_or(is_flagged) OVER files AND is_only_text AND (mark <> '' OR matches OR in_footer)))
-- Rows are identified by their content, so a summary must not equal a row of data.
SELECT key, if(count_if(is_summary) OVER (PARTITION BY key) = copy_count, $summary, $uncertain) || mark AS mark
FROM classified JOIN (SELECT key, count(*) AS copy_count FROM marked SEMI JOIN classified USING (key) GROUP BY key) USING (key)
