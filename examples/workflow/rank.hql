CREATE EXTERNAL TABLE page_visits (page STRING, visits BIGINT)
ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t'
LOCATION '${count.output}';

SELECT page, visits FROM page_visits ORDER BY visits DESC, page LIMIT ${top};

DROP TABLE page_visits;
