-- One macro per paragraph, each after the macros that it calls. A job defines only the macros that it uses.

-- A DOUBLE or FLOAT as Java prints it: 1.0E7 and 9.0E-4, but 1234567.0 and 0.001.
CREATE OR REPLACE MACRO java_scientific(digits, exponent) AS
    digits[1] || '.' || coalesce(nullif(rtrim(digits[2:], '0'), ''), '0') || 'E' || exponent;

CREATE OR REPLACE MACRO java_notation(text) AS CASE
    WHEN contains(text, 'e') THEN
        java_scientific(replace(split_part(text, 'e', 1), '.', ''), split_part(text, 'e', 2)::INTEGER)
    WHEN starts_with(text, '0.') THEN
        java_scientific(ltrim(text, '0.'), length(ltrim(text, '0.')) - length(text) + 1)
    ELSE java_scientific(replace(text, '.', ''), strpos(text, '.') - 2) END;

CREATE OR REPLACE MACRO java_text(x) AS CASE
    WHEN x = 0 OR (abs(x) >= 0.001 AND abs(x) < 1e7) THEN x::VARCHAR
    WHEN isnan(x) THEN 'NaN'
    ELSE if(x < 0, '-', '') || if(isinf(x), 'Infinity', java_notation(abs(x)::VARCHAR)) END;

-- Threads add in no fixed order, which would change the last digits of a sum of doubles. So each value is split
-- into three 62-bit integers, whose sums are exact. The rare values outside that range are added in sorted order.
CREATE OR REPLACE MACRO fits_limbs(x) AS abs(x) < 2 ** 62 AND (abs(x) >= 2 ** -72 OR x = 0);

CREATE OR REPLACE MACRO next_limb(x) AS (x - trunc(x)) * 2 ** 62;

CREATE OR REPLACE MACRO from_limbs(high, middle, low, base := 1::HUGEINT << 62) AS if(abs(high) < 2 ** 64,
    ((high * base + middle + low // base)::DOUBLE + (low % base) / 2 ** 62) / 2 ** 62, high::DOUBLE);

CREATE OR REPLACE MACRO sum_of_limbs(x) AS
    from_limbs(sum(trunc(x)::BIGINT), sum(trunc(next_limb(x))::BIGINT), sum(next_limb(next_limb(x))::BIGINT));

CREATE OR REPLACE MACRO exact_sum(x) AS sum_of_limbs(invoke(lambda term: if(NOT fits_limbs(term), 0, term), x))
    + coalesce(sum(x ORDER BY x::DOUBLE) FILTER (invoke(lambda term: NOT fits_limbs(term), x)), 0);

-- A single thread adds in row order, as Hive and Pig do.
CREATE OR REPLACE MACRO double_sum(x) AS if(getvariable('parallel'), exact_sum(x), sum(x));

-- 0.1 + 0.2 is 0.3, as in a spreadsheet.
CREATE OR REPLACE MACRO fifteen_digits(x) AS if(x = trunc(x), x, printf('%.14e', x)::DOUBLE);

-- DuckDB's cast would also accept 1_000 and 0x1F, and would round 1.5 to an integer.
CREATE OR REPLACE MACRO text_to_double(text) AS
    CASE WHEN NOT contains(text, '_') THEN try_cast(text AS DOUBLE) END;

CREATE OR REPLACE MACRO text_to_long(text) AS CASE
    WHEN try_cast(text AS BIGINT)::VARCHAR = text OR regexp_full_match(text, ' *[-+]?[0-9]+(\.0*)? *')
    THEN try_cast(text AS BIGINT) END;

-- Truncates toward zero, and clamps to the range from -bound to bound - 1.
CREATE OR REPLACE MACRO java_truncated(x, bound) AS CASE
    WHEN isnan(x) THEN 0 WHEN x >= bound THEN (bound - 1)::BIGINT WHEN x <= -bound THEN (-bound)::BIGINT
    ELSE trunc(x)::BIGINT END;

CREATE OR REPLACE MACRO pig_double(text) AS coalesce(
    CASE WHEN text < 'A' THEN text_to_double(text) END,
    CASE WHEN regexp_full_match(text, ' *(NaN|Infinity|[-+.0-9eE]+[fFdD]) *')
    THEN try_cast(regexp_replace(text, '[fFdD] *$', '') AS DOUBLE) END);

-- 1.9 is read as 1.
CREATE OR REPLACE MACRO pig_long(text) AS coalesce(
    CASE WHEN try_cast(text AS BIGINT)::VARCHAR = text THEN try_cast(text AS BIGINT) END,
    CASE WHEN regexp_full_match(text, ' *[-+]?[0-9]+ *') THEN try_cast(text AS BIGINT)
    ELSE try_cast(trunc(pig_double(text)) AS BIGINT) END);

CREATE OR REPLACE MACRO pig_int(text) AS try_cast(pig_long(text) AS INTEGER)::BIGINT;

CREATE OR REPLACE MACRO pig_fields(line, delimiter) AS
    list_transform(string_split(coalesce(line, ''), delimiter), lambda field: nullif(field, ''));

CREATE OR REPLACE MACRO pig_joined(fields, delimiter) AS
    coalesce(list_aggregate(list_transform(fields, lambda field: coalesce(field, '')), 'string_agg', delimiter), '');

-- Rounds half to even, based on the decimal representation.
CREATE OR REPLACE MACRO pig_half_even(scaled) AS
    if(abs(scaled - trunc(scaled)) = 0.5 AND trunc(scaled) % 2 = 0, trunc(scaled), round(scaled))::DOUBLE;

CREATE OR REPLACE MACRO pig_round_to(x, digits) AS CASE WHEN NOT isfinite(x) OR abs(x) >= 1e15 THEN x ELSE
    pig_half_even(CASE WHEN x::VARCHAR LIKE '%e%' THEN x * 10 ** digits ELSE (x::VARCHAR || 'e' || digits)::DOUBLE END)
    / 10 ** digits END;
