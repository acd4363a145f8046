SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.catalogue (
    owner text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    entry json NOT NULL
);
CREATE TABLE public.jobs (
    number bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    owner text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL,
    name text NOT NULL,
    state text NOT NULL,
    attempt integer NOT NULL,
    deaths integer NOT NULL,
    restarts integer NOT NULL,
    worker text,
    lease_ends_at bigint,
    created_at bigint NOT NULL,
    started_at bigint,
    finished_at bigint,
    output text COLLATE pg_catalog."C",
    other_outputs json,
    idempotency_key text,
    request_hash text,
    log_bytes bigint NOT NULL,
    history text NOT NULL,
    progress json,
    counters json,
    summary json,
    error json,
    notes json,
    spec json NOT NULL,
    decision json,
    parts json,
    originals json,
    parent text COLLATE pg_catalog."C",
    step text,
    wakes text COLLATE pg_catalog."C",
    footprint json,
    flow json,
    turn integer,
    wake_at bigint,
    held_until bigint
);
CREATE SEQUENCE public.jobs_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.jobs_number_seq OWNED BY public.jobs.number;
CREATE TABLE public.logs (
    job text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.published (
    key text NOT NULL COLLATE pg_catalog."C",
    etag text NOT NULL,
    job text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.runs (
    schedule text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL,
    "time" bigint NOT NULL,
    trigger text NOT NULL,
    state text NOT NULL,
    job text COLLATE pg_catalog."C",
    detail text,
    look_at bigint NOT NULL,
    created_at bigint NOT NULL,
    idempotency_key text,
    request_hash text
);
CREATE TABLE public.schedules (
    number bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    owner text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    contents json NOT NULL,
    folder text COLLATE pg_catalog."C",
    paused boolean NOT NULL,
    revision bigint NOT NULL,
    claimed_until bigint NOT NULL,
    last_at bigint NOT NULL,
    next_at bigint,
    forgotten_from bigint,
    forgotten_to bigint,
    created_at bigint NOT NULL,
    idempotency_key text,
    request_hash text
);
CREATE SEQUENCE public.schedules_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.schedules_number_seq OWNED BY public.schedules.number;
CREATE TABLE public.service (
    mark text NOT NULL
);
CREATE TABLE public.sessions (
    hash text NOT NULL,
    token text NOT NULL,
    host text,
    ends_at bigint NOT NULL
);
CREATE TABLE public.tasks (
    job text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    attempt integer NOT NULL,
    state text NOT NULL,
    record json NOT NULL
);
CREATE TABLE public.tokens (
    id text NOT NULL,
    owner text NOT NULL COLLATE pg_catalog."C",
    hash text NOT NULL,
    label text NOT NULL,
    created_at bigint NOT NULL,
    revoked_at bigint
);
CREATE TABLE public.uploads (
    job text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL,
    attempt integer NOT NULL,
    key text NOT NULL
);
CREATE TABLE public.users (
    name text NOT NULL COLLATE pg_catalog."C",
    admin boolean NOT NULL,
    created_at bigint NOT NULL,
    deleted_at bigint
);
CREATE TABLE public.workers (
    id text NOT NULL,
    about json NOT NULL,
    draining boolean NOT NULL,
    started_at bigint NOT NULL,
    seen_at bigint NOT NULL,
    lease_ends_at bigint NOT NULL
);
ALTER TABLE ONLY public.jobs ALTER COLUMN number SET DEFAULT nextval('public.jobs_number_seq'::regclass);
ALTER TABLE ONLY public.schedules ALTER COLUMN number SET DEFAULT nextval('public.schedules_number_seq'::regclass);
INSERT INTO public.alembic_version VALUES ('0001');
INSERT INTO public.catalogue VALUES ('ann', 'shop.sales', '{"columns": [{"name": "item", "type": "string", "comment": "Its name"}, {"name": "amount", "type": "decimal(6,2)"}], "partitioned_by": [{"name": "day", "type": "string"}], "folder": "user/ann/warehouse/shop.db/sales"}');
INSERT INTO public.catalogue VALUES ('ann', 'default.totals', '{"columns": [{"name": "item", "type": "string"}, {"name": "total", "type": "decimal(16,2)"}], "query": "SELECT item, sum(amount) AS total FROM shop.sales GROUP BY item", "database": "default"}');
INSERT INTO public.catalogue VALUES ('ann', 'shop', '{}');
INSERT INTO public.catalogue VALUES ('ann', 'default.colors', '{"columns": [{"name": "item", "type": "string"}, {"name": "color", "type": "string"}], "storage": {"delimiter": ",", "skip_lines": 1}, "folder": "user/ann/colors", "external": true}');
INSERT INTO public.jobs VALUES (1, '20270110-092446-12f06a4f5404', 'ann', 'streaming', '', 'succeeded', 1, 0, 0, 'a79293636757', 1799573099903, 1799573086536, 1799573088974, 1799573090272, 'user/ann/counts', NULL, 'first-count', 'e4a43986252982b3db1a89bd5d2fbebbd497b319d06c44191fb3c1393babe28e', 0, '1799573086536 queued 
1799573088974 running Taken by worker a79293636757.
1799573090272 succeeded 
', '{"fraction": 1, "phase": "reduce", "maps": 1, "maps_done": 1, "reduces": 1, "reduces_done": 1}', '{"words": {"tasks": 1}}', '{"input_files": 1, "input_bytes": 9, "map_input_records": 2, "map_output_records": 4, "output_records": 3, "output_bytes": 13, "reducer_records": [4], "heaviest_keys": [{"key": "b", "records": 2}, {"key": "a", "records": 1}, {"key": "\u00e9", "records": 1}], "failed_tasks": 0}', NULL, '[]', '{"kind": "streaming", "output": "counts", "input": ["words.txt"], "mapper": "sh map.sh", "reducer": "sh reduce.sh", "files": ["/.mapmill/ann/20270110-092446-12f06a4f5404/files/map.sh", "/.mapmill/ann/20270110-092446-12f06a4f5404/files/reduce.sh"]}', NULL, '[["user/ann/counts/part-00000", 13, "18f95e30e27805ae-d"]]', '{".mapmill/ann/20270110-092446-12f06a4f5404/files/map.sh": "user/ann/map.sh", ".mapmill/ann/20270110-092446-12f06a4f5404/files/reduce.sh": "user/ann/reduce.sh"}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (7, '20270110-092454-12f02d3f455a', 'ann', 'streaming', 'count', 'succeeded', 1, 0, 0, 'a79293636757', 1799573104529, 1799573094465, 1799573094529, 1799573094750, 'user/ann/job-outputs/20270110-092454-12f02d3f455a', NULL, NULL, NULL, 0, '1799573094465 queued The run of schedule c4af4656a1ce for 2027-01-10T10:24:54+01:00.
1799573094529 running Taken by worker a79293636757.
1799573094750 succeeded 
', '{"fraction": 1, "phase": "reduce", "maps": 1, "maps_done": 1, "reduces": 1, "reduces_done": 1}', '{"words": {"tasks": 1}}', '{"input_files": 1, "input_bytes": 9, "map_input_records": 2, "map_output_records": 4, "output_records": 3, "output_bytes": 13, "reducer_records": [4], "heaviest_keys": [{"key": "b", "records": 2}, {"key": "a", "records": 1}, {"key": "\u00e9", "records": 1}], "failed_tasks": 0}', NULL, '[]', '{"kind": "streaming", "name": "count", "input": ["words.txt"], "mapper": "sh map.sh", "reducer": "sh reduce.sh", "files": ["/.mapmill/ann/20270110-092454-12f02d3f455a/files/map.sh", "/.mapmill/ann/20270110-092454-12f02d3f455a/files/reduce.sh"]}', NULL, '[["user/ann/job-outputs/20270110-092454-12f02d3f455a/part-00000", 13, "18f95e31f1cccb3e-d"]]', '{".mapmill/ann/20270110-092454-12f02d3f455a/files/map.sh": "user/ann/map.sh", ".mapmill/ann/20270110-092454-12f02d3f455a/files/reduce.sh": "user/ann/reduce.sh"}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (2, '20270110-092450-12f0a584d610', 'ann', 'hive', '', 'succeeded', 1, 0, 0, 'a79293636757', 1799573101970, 1799573091066, 1799573091100, 1799573092463, 'user/ann/job-outputs/20270110-092450-12f0a584d610', '["user/ann/warehouse/shop.db/sales/day=mon", "user/ann/warehouse/shop.db/sales/day=tue"]', NULL, NULL, 0, '1799573091066 queued 
1799573091100 running Taken by worker a79293636757.
1799573092463 succeeded 
', '{"fraction": 1, "phase": "sql", "maps": 0, "maps_done": 0, "reduces": 0, "reduces_done": 0}', '{}', '{"output_records": 3, "output_bytes": 27, "unreadable": {"rows": 0, "examples": []}}', NULL, '[]', '{"kind": "hive", "script": "\nCREATE DATABASE shop;\nCREATE TABLE shop.sales (item STRING COMMENT ''Its name'', amount DECIMAL(6,2)) PARTITIONED BY (day STRING);\nINSERT INTO shop.sales PARTITION (day=''mon'') VALUES (''tea'', 1.50), (''jam'', 2.25);\nINSERT INTO shop.sales PARTITION (day=''tue'') VALUES (''tea'', 3.00);\nCREATE EXTERNAL TABLE colors (item STRING, color STRING) ROW FORMAT DELIMITED FIELDS TERMINATED BY '',''\nLOCATION ''colors'' TBLPROPERTIES (''skip.header.line.count''=''1'');\nCREATE VIEW totals AS SELECT item, sum(amount) AS total FROM shop.sales GROUP BY item;\n"}', NULL, '[]', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (4, '20270110-092452-12f05ef717c6', 'ann', 'hive', 'append', 'succeeded', 1, 0, 0, 'a79293636757', 1799573103010, 1799573092685, 1799573092722, 1799573093259, 'user/ann/job-outputs/20270110-092452-12f05ef717c6', '["user/ann/warehouse/shop.db/sales/day=tue"]', NULL, NULL, 0, '1799573092685 queued Step append of workflow 20270110-092452-12f073541664.
1799573092722 running Taken by worker a79293636757.
1799573093259 succeeded 
', '{"fraction": 1, "phase": "sql", "maps": 0, "maps_done": 0, "reduces": 0, "reduces_done": 0}', '{}', '{"output_records": 1, "output_bytes": 9, "unreadable": {"rows": 0, "examples": []}}', NULL, '[]', '{"kind": "hive", "name": "append", "script": "INSERT INTO shop.sales PARTITION (day=''tue'') VALUES (''jam'', 0.75)"}', NULL, '[]', NULL, '20270110-092452-12f073541664', 'append', NULL, '{"is_complete": true, "tables": {"shop.sales": {"columns": [{"name": "item", "type": "string", "comment": "Its name"}, {"name": "amount", "type": "decimal(6,2)"}], "partitioned_by": [{"name": "day", "type": "string"}], "folder": "user/ann/warehouse/shop.db/sales"}}, "wrote": ["user/ann/job-outputs/20270110-092452-12f05ef717c6/_SUCCESS", "user/ann/warehouse/shop.db/sales/day=tue/part-r-00002", "user/ann/warehouse/shop.db/sales/day=tue/_SUCCESS"], "removed": ["user/ann/warehouse/shop.db/sales/day=tue/_SUCCESS"], "appended": ["user/ann/warehouse/shop.db/sales/day=tue/part-r-00002"]}', NULL, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (5, '20270110-092452-12f084ce4497', 'ann', 'streaming', 'count', 'succeeded', 1, 0, 0, 'a79293636757', 1799573103010, 1799573092842, 1799573092863, 1799573093545, 'user/ann/job-outputs/20270110-092452-12f084ce4497', NULL, NULL, NULL, 0, '1799573092842 queued Step count of workflow 20270110-092452-12f073541664.
1799573092863 running Taken by worker a79293636757.
1799573093545 succeeded 
', '{"fraction": 1, "phase": "reduce", "maps": 1, "maps_done": 1, "reduces": 1, "reduces_done": 1}', '{"words": {"tasks": 1}}', '{"input_files": 1, "input_bytes": 9, "map_input_records": 2, "map_output_records": 4, "output_records": 3, "output_bytes": 13, "reducer_records": [4], "heaviest_keys": [{"key": "b", "records": 2}, {"key": "a", "records": 1}, {"key": "\u00e9", "records": 1}], "failed_tasks": 0}', NULL, '[]', '{"kind": "streaming", "name": "count", "input": ["words.txt"], "mapper": "sh map.sh", "reducer": "sh reduce.sh", "files": ["/.mapmill/ann/20270110-092452-12f084ce4497/files/map.sh", "/.mapmill/ann/20270110-092452-12f084ce4497/files/reduce.sh"]}', NULL, '[["user/ann/job-outputs/20270110-092452-12f084ce4497/part-00000", 13, "18f95e31a9a79b07-d"]]', '{".mapmill/ann/20270110-092452-12f084ce4497/files/map.sh": "user/ann/map.sh", ".mapmill/ann/20270110-092452-12f084ce4497/files/reduce.sh": "user/ann/reduce.sh"}', '20270110-092452-12f073541664', 'count', NULL, '{"is_complete": true, "read": {"user/ann/words.txt": "18f95e2fe069f93b-9"}, "wrote": ["user/ann/job-outputs/20270110-092452-12f084ce4497/part-00000", "user/ann/job-outputs/20270110-092452-12f084ce4497/_SUCCESS"]}', NULL, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (8, '20270110-092454-12f0e4bdce39', 'ann', 'streaming', '', 'queued', 1, 0, 0, 'a79293636757', 1799573105088, 1799573095034, 1799573095088, NULL, 'user/ann/committing', NULL, NULL, NULL, 0, '1799573095034 queued 
1799573095088 running Taken by worker a79293636757.
1799573095335 queued Its worker shut down.
', '{"fraction": 1, "phase": "reduce", "maps": 1, "maps_done": 1, "reduces": 1, "reduces_done": 1}', '{"words": {"tasks": 1}}', '{"input_files": 1, "input_bytes": 9, "map_input_records": 2, "map_output_records": 4, "output_records": 3, "output_bytes": 13, "reducer_records": [4], "heaviest_keys": [{"key": "b", "records": 2}, {"key": "a", "records": 1}, {"key": "\u00e9", "records": 1}], "failed_tasks": 0}', NULL, '[]', '{"kind": "streaming", "output": "committing", "input": ["words.txt"], "mapper": "sh map.sh", "reducer": "sh reduce.sh", "files": ["/.mapmill/ann/20270110-092454-12f0e4bdce39/files/map.sh", "/.mapmill/ann/20270110-092454-12f0e4bdce39/files/reduce.sh"]}', '{"uploads": [{"key": "user/ann/committing/part-00000", "id": "c67293f59a4bc5d4b6cf57687dc968a5", "size": 13, "parts": ["18f95e320ed7d26f-d"]}], "marker": {"key": "user/ann/committing/_SUCCESS", "id": "c9ffdf4d2f591d48880753654847bef1", "size": 0, "parts": ["18f95e320fffc06c-0"]}, "old": [], "kept": [], "others": [], "dropped": {}, "catalogue": {}}', NULL, '{".mapmill/ann/20270110-092454-12f0e4bdce39/files/map.sh": "user/ann/map.sh", ".mapmill/ann/20270110-092454-12f0e4bdce39/files/reduce.sh": "user/ann/reduce.sh"}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (3, '20270110-092452-12f073541664', 'ann', 'workflow', '', 'failed', 1, 0, 0, NULL, NULL, 1799573092577, 1799573092604, 1799573094189, NULL, NULL, NULL, NULL, 613, '1799573092577 queued 
1799573092604 running 
1799573094189 failed 
', NULL, NULL, NULL, '{"message": "Step ''merge'' failed. The mapper `awk ''/closed/ { exit 1 } { print }''` exited with status 1.", "fix": null, "script": null, "line": null, "source": null, "stderr": "", "exit_status": 1, "step": "merge", "task": "map-00000", "input": "gate.txt", "record": {"line": 1, "text": "closed\t0"}, "record_search": null}', '[]', '{"kind": "workflow", "steps": {"clear": {"kind": "delete", "path": "stale"}, "count": {"input": "words.txt", "mapper": "sh map.sh", "reducer": "sh reduce.sh", "files": ["map.sh", "reduce.sh"], "after": "clear"}, "append": {"kind": "hive", "script": "INSERT INTO shop.sales PARTITION (day=''tue'') VALUES (''jam'', 0.75)"}, "merge": {"input": ["${count.output}", "gate.txt"], "mapper": "awk ''/closed/ { exit 1 } { print }''", "reducer": "cat", "attempts": 1, "after": ["count", "append"]}}, "copies": {"map.sh": "/.mapmill/ann/20270110-092452-12f073541664/copies/0/map.sh", "reduce.sh": "/.mapmill/ann/20270110-092452-12f073541664/copies/1/reduce.sh"}}', NULL, NULL, '{".mapmill/ann/20270110-092452-12f073541664/copies/0/map.sh": "user/ann/map.sh", ".mapmill/ann/20270110-092452-12f073541664/copies/1/reduce.sh": "user/ann/reduce.sh"}', NULL, NULL, NULL, NULL, '{"output": "user/ann/job-outputs/20270110-092452-12f073541664", "steps": [{"name": "clear", "kind": "delete", "after": [], "state": "succeeded", "attempts": 1, "fraction": 1.0, "detail": "Deleted ''stale''.", "started_at": "2027-01-10T09:24:52.681000Z", "finished_at": "2027-01-10T09:24:52.743000Z"}, {"name": "count", "kind": "streaming", "after": ["clear"], "state": "succeeded", "job": "20270110-092452-12f084ce4497", "jobs": ["20270110-092452-12f084ce4497"], "attempts": 1, "fraction": 1.0, "counters": {"words": {"tasks": 1}}, "output": "user/ann/job-outputs/20270110-092452-12f084ce4497", "started_at": "2027-01-10T09:24:52.863000Z", "finished_at": "2027-01-10T09:24:53.545000Z"}, {"name": "append", "kind": "hive", "after": [], "state": "succeeded", "job": "20270110-092452-12f05ef717c6", "jobs": ["20270110-092452-12f05ef717c6"], "attempts": 1, "fraction": 1.0, "output": "user/ann/job-outputs/20270110-092452-12f05ef717c6", "started_at": "2027-01-10T09:24:52.722000Z", "finished_at": "2027-01-10T09:24:53.259000Z"}, {"name": "merge", "kind": "streaming", "after": ["count", "append"], "state": "failed", "job": "20270110-092453-12f0015d4a53", "jobs": ["20270110-092453-12f0015d4a53"], "attempts": 1, "error": "The mapper `awk ''/closed/ { exit 1 } { print }''` exited with status 1.", "started_at": "2027-01-10T09:24:53.675000Z", "finished_at": "2027-01-10T09:24:54.158000Z"}], "shipped": {"count": ["user/ann/map.sh", "user/ann/reduce.sh"]}, "cleared": {"clear": "user/ann/stale"}}', 10, NULL, 0);
INSERT INTO public.jobs VALUES (6, '20270110-092453-12f0015d4a53', 'ann', 'streaming', 'merge', 'failed', 1, 0, 0, 'a79293636757', 1799573104029, 1799573093637, 1799573093675, 1799573094158, 'user/ann/job-outputs/20270110-092452-12f073541664', NULL, NULL, NULL, 102, '1799573093637 queued Step merge of workflow 20270110-092452-12f073541664.
1799573093675 running Taken by worker a79293636757.
1799573094158 failed 
', '{"fraction": 0.0, "phase": "map", "maps": 2, "maps_done": 0, "reduces": 1, "reduces_done": 0}', '{}', NULL, '{"message": "The mapper `awk ''/closed/ { exit 1 } { print }''` exited with status 1.", "fix": null, "script": null, "line": null, "source": null, "stderr": "", "exit_status": 1, "step": null, "task": "map-00000", "input": "gate.txt", "record": {"line": 1, "text": "closed\t0"}, "record_search": null}', '[]', '{"kind": "streaming", "name": "merge", "input": ["job-outputs/20270110-092452-12f084ce4497", "gate.txt"], "mapper": "awk ''/closed/ { exit 1 } { print }''", "reducer": "cat", "attempts": 1}', NULL, NULL, NULL, '20270110-092452-12f073541664', 'merge', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (9, '20270110-092502-12f0b900ce61', 'ann', 'streaming', '', 'queued', 0, 0, 0, NULL, NULL, 1799573102154, NULL, NULL, 'shared/queued', NULL, NULL, NULL, 0, '1799573102154 queued 
', NULL, NULL, NULL, NULL, '[]', '{"kind": "streaming", "output": "/shared/queued", "secrets": {"KEY": "seven77"}, "input": ["words.txt"], "mapper": "sh -c ''echo ${#KEY}''"}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.logs VALUES ('20270110-092452-12f073541664', 0, '\x323032372d30312d31302030393a32343a353220537465702027617070656e6427207374617274732c206173206a6f622032303237303131302d3039323435322d3132663035656637313763362e0a');
INSERT INTO public.logs VALUES ('20270110-092452-12f073541664', 79, '\x323032372d30312d31302030393a32343a353220537465702027636c65617227207375636365656465642e2044656c6574656420277374616c65272e0a');
INSERT INTO public.logs VALUES ('20270110-092452-12f073541664', 140, '\x323032372d30312d31302030393a32343a353220537465702027636f756e7427207374617274732c206173206a6f622032303237303131302d3039323435322d3132663038346365343439372e0a');
INSERT INTO public.logs VALUES ('20270110-092452-12f073541664', 218, '\x323032372d30312d31302030393a32343a353320537465702027617070656e6427207375636365656465642e20497473206f757470757420697320276a6f622d6f7574707574732f32303237303131302d3039323435322d313266303565663731376336272e0a');
INSERT INTO public.logs VALUES ('20270110-092452-12f073541664', 321, '\x323032372d30312d31302030393a32343a353320537465702027636f756e7427207375636365656465642e20497473206f757470757420697320276a6f622d6f7574707574732f32303237303131302d3039323435322d313266303834636534343937272e0a323032372d30312d31302030393a32343a3533205374657020276d6572676527207374617274732c206173206a6f622032303237303131302d3039323435332d3132663030313564346135332e0a');
INSERT INTO public.logs VALUES ('20270110-092453-12f0015d4a53', 0, '\x417474656d70742031206174206d61702d3030303030206661696c65642e20546865206d6170706572206061776b20272f636c6f7365642f207b20657869742031207d207b207072696e74207d27602065786974656420776974682073746174757320312e0a');
INSERT INTO public.logs VALUES ('20270110-092452-12f073541664', 501, '\x323032372d30312d31302030393a32343a3534205374657020276d6572676527206661696c65642e20546865206d6170706572206061776b20272f636c6f7365642f207b20657869742031207d207b207072696e74207d27602065786974656420776974682073746174757320312e0a');
INSERT INTO public.published VALUES ('user/ann/counts/part-00000', '18f95e30e27805ae-d', '20270110-092446-12f06a4f5404');
INSERT INTO public.published VALUES ('user/ann/counts/_SUCCESS', '18f95e30e36ec693-0', '20270110-092446-12f06a4f5404');
INSERT INTO public.published VALUES ('user/ann/job-outputs/20270110-092450-12f0a584d610/_SUCCESS', '18f95e3166c7477b-0', '20270110-092450-12f0a584d610');
INSERT INTO public.published VALUES ('user/ann/warehouse/shop.db/sales/day=mon/part-r-00000', '18f95e3160f45c52-12', '20270110-092450-12f0a584d610');
INSERT INTO public.published VALUES ('user/ann/warehouse/shop.db/sales/day=mon/_SUCCESS', '18f95e3166878719-0', '20270110-092450-12f0a584d610');
INSERT INTO public.published VALUES ('user/ann/job-outputs/20270110-092452-12f05ef717c6/_SUCCESS', '18f95e31962ed9ee-0', '20270110-092452-12f05ef717c6');
INSERT INTO public.published VALUES ('user/ann/warehouse/shop.db/sales/day=tue/part-r-00001', '18f95e31626eafe5-9', '20270110-092452-12f05ef717c6');
INSERT INTO public.published VALUES ('user/ann/warehouse/shop.db/sales/day=tue/part-r-00002', '18f95e3191114175-9', '20270110-092452-12f05ef717c6');
INSERT INTO public.published VALUES ('user/ann/warehouse/shop.db/sales/day=tue/_SUCCESS', '18f95e3196390e21-0', '20270110-092452-12f05ef717c6');
INSERT INTO public.published VALUES ('user/ann/job-outputs/20270110-092452-12f084ce4497/part-00000', '18f95e31a9a79b07-d', '20270110-092452-12f084ce4497');
INSERT INTO public.published VALUES ('user/ann/job-outputs/20270110-092452-12f084ce4497/_SUCCESS', '18f95e31aa6e6375-0', '20270110-092452-12f084ce4497');
INSERT INTO public.published VALUES ('user/ann/job-outputs/20270110-092454-12f02d3f455a/part-00000', '18f95e31f1cccb3e-d', '20270110-092454-12f02d3f455a');
INSERT INTO public.published VALUES ('user/ann/job-outputs/20270110-092454-12f02d3f455a/_SUCCESS', '18f95e31f24e6557-0', '20270110-092454-12f02d3f455a');
INSERT INTO public.runs VALUES ('c4af4656a1ce', 1, 1799573094000, 'manual', 'queued', '20270110-092454-12f02d3f455a', NULL, 0, 1799573094471, NULL, NULL);
INSERT INTO public.schedules VALUES (1, 'c4af4656a1ce', 'ann', 'yearly', '{"definition": {"cron": "@yearly", "at": null, "timezone": "Europe/Paris", "name": "yearly", "job": {"design": "/shared/designs/count.json"}, "missed": "skip", "overlap": "queue", "wait_for": [], "wait_seconds": 86400, "paused": false}, "uploads": [], "notes": [], "secrets": []}', NULL, false, 1, 0, 0, 1830294000000, NULL, NULL, 1799573094333, NULL, NULL);
INSERT INTO public.schedules VALUES (2, 'bd6e6116e3b6', 'ann', 'paused', '{"definition": {"cron": "* * * * * *", "at": null, "timezone": "UTC", "name": "paused", "job": {"input": "counts", "reducers": 0}, "missed": "latest", "overlap": "skip", "wait_for": ["counts"], "wait_seconds": 86400, "paused": true}, "uploads": [{"field": "mapper", "name": "first.sh"}], "notes": [], "secrets": []}', '20270110-092454-12f045537431', true, 0, 0, 0, 1799573095000, NULL, NULL, 1799573094922, NULL, NULL);
INSERT INTO public.service VALUES ('12f0');
INSERT INTO public.sessions VALUES ('e37f6c4d56fdb9f5561021d1f7369d35de7b6c5c7776e812702926b4f392b9cd', '93176a6bd54b', NULL, 1799576684754);
INSERT INTO public.sessions VALUES ('8aecb78c2511bfa2daff54bda84534665d0d32604b8b88aeea66a367396087ba', '93176a6bd54b', NULL, 1799576701736);
INSERT INTO public.tasks VALUES ('20270110-092446-12f06a4f5404', 'map-00000', 1, 'succeeded', '{"id": "map-00000", "attempt": 1, "state": "succeeded", "started_at": "2027-01-10T09:24:49.707346Z", "finished_at": "2027-01-10T09:24:50.137603Z", "input": "words.txt", "start": 0, "length": 9, "records_in": 2, "records_out": 4, "status": "", "error": null}');
INSERT INTO public.tasks VALUES ('20270110-092446-12f06a4f5404', 'reduce-00000', 1, 'succeeded', '{"id": "reduce-00000", "attempt": 1, "state": "succeeded", "started_at": "2027-01-10T09:24:50.137796Z", "finished_at": "2027-01-10T09:24:50.176847Z", "input": null, "start": null, "length": null, "records_in": 4, "records_out": 3, "status": "", "error": null}');
INSERT INTO public.tasks VALUES ('20270110-092450-12f0a584d610', '01.sql', 1, 'succeeded', '{"id": "01.sql", "attempt": 1, "state": "succeeded", "started_at": "2027-01-10T09:24:51.705105Z", "finished_at": "2027-01-10T09:24:52.344069Z", "input": null, "start": null, "length": null, "records_in": 0, "records_out": 3, "status": "", "error": null}');
INSERT INTO public.tasks VALUES ('20270110-092452-12f05ef717c6', '01.sql', 1, 'succeeded', '{"id": "01.sql", "attempt": 1, "state": "succeeded", "started_at": "2027-01-10T09:24:52.761218Z", "finished_at": "2027-01-10T09:24:53.157960Z", "input": null, "start": null, "length": null, "records_in": 0, "records_out": 1, "status": "", "error": null}');
INSERT INTO public.tasks VALUES ('20270110-092452-12f084ce4497', 'map-00000', 1, 'succeeded', '{"id": "map-00000", "attempt": 1, "state": "succeeded", "started_at": "2027-01-10T09:24:52.951576Z", "finished_at": "2027-01-10T09:24:53.461227Z", "input": "words.txt", "start": 0, "length": 9, "records_in": 2, "records_out": 4, "status": "", "error": null}');
INSERT INTO public.tasks VALUES ('20270110-092452-12f084ce4497', 'reduce-00000', 1, 'succeeded', '{"id": "reduce-00000", "attempt": 1, "state": "succeeded", "started_at": "2027-01-10T09:24:53.464682Z", "finished_at": "2027-01-10T09:24:53.513450Z", "input": null, "start": null, "length": null, "records_in": 4, "records_out": 3, "status": "", "error": null}');
INSERT INTO public.tasks VALUES ('20270110-092453-12f0015d4a53', 'map-00000', 1, 'failed', '{"id": "map-00000", "attempt": 1, "state": "failed", "started_at": "2027-01-10T09:24:53.764373Z", "finished_at": "2027-01-10T09:24:53.898562Z", "input": "gate.txt", "start": 0, "length": 9, "records_in": 1, "records_out": 0, "status": "", "error": "The mapper `awk ''/closed/ { exit 1 } { print }''` exited with status 1."}');
INSERT INTO public.tasks VALUES ('20270110-092453-12f0015d4a53', 'map-00001', 1, 'cancelled', '{"id": "map-00001", "attempt": 1, "state": "cancelled", "started_at": "2027-01-10T09:24:53.784651Z", "finished_at": "2027-01-10T09:24:53.919414Z", "input": "job-outputs/20270110-092452-12f084ce4497/part-00000", "start": 0, "length": 13, "records_in": 0, "records_out": 0, "status": "", "error": null}');
INSERT INTO public.tasks VALUES ('20270110-092454-12f02d3f455a', 'map-00000', 1, 'succeeded', '{"id": "map-00000", "attempt": 1, "state": "succeeded", "started_at": "2027-01-10T09:24:54.560142Z", "finished_at": "2027-01-10T09:24:54.696631Z", "input": "words.txt", "start": 0, "length": 9, "records_in": 2, "records_out": 4, "status": "", "error": null}');
INSERT INTO public.tasks VALUES ('20270110-092454-12f02d3f455a', 'reduce-00000', 1, 'succeeded', '{"id": "reduce-00000", "attempt": 1, "state": "succeeded", "started_at": "2027-01-10T09:24:54.696920Z", "finished_at": "2027-01-10T09:24:54.721991Z", "input": null, "start": null, "length": null, "records_in": 4, "records_out": 3, "status": "", "error": null}');
INSERT INTO public.tasks VALUES ('20270110-092454-12f0e4bdce39', 'map-00000', 1, 'succeeded', '{"id": "map-00000", "attempt": 1, "state": "succeeded", "started_at": "2027-01-10T09:24:55.120691Z", "finished_at": "2027-01-10T09:24:55.176815Z", "input": "words.txt", "start": 0, "length": 9, "records_in": 2, "records_out": 4, "status": "", "error": null}');
INSERT INTO public.tasks VALUES ('20270110-092454-12f0e4bdce39', 'reduce-00000', 1, 'succeeded', '{"id": "reduce-00000", "attempt": 1, "state": "succeeded", "started_at": "2027-01-10T09:24:55.177072Z", "finished_at": "2027-01-10T09:24:55.220014Z", "input": null, "start": null, "length": null, "records_in": 4, "records_out": 3, "status": "", "error": null}');
INSERT INTO public.tokens VALUES ('93176a6bd54b', 'admin', 'c54be62082cc70fb3b770989b19ff7703b3df4de968fe22fcdb268b25cf5c466', 'home', 1799573084739, NULL);
INSERT INTO public.tokens VALUES ('4bad34a15295', 'ann', '07bc892770df9384c2d82d2f8ddee2a2e1f5e19d0d140740fbeb26398c800373', '', 1799573085404, NULL);
INSERT INTO public.tokens VALUES ('62f7fa98638e', 'bob', '2e96bb0383657e4e3969e985cb58a3d6526925f03cd90ba826de63abeac80061', '', 1799573085466, NULL);
INSERT INTO public.tokens VALUES ('567d36a71d38', 'ann', '94e398ae4f7a4f7a2e5dabb7485eebe70a7cd4e03f3b474072228e0a777dc381', 'laptop', 1799573085568, 1799573085625);
INSERT INTO public.tokens VALUES ('27fb491ff426', 'removed', 'e4d772944feb9e6fce5db8d832c055909260244e6a71c741affebc178d0778f1', '', 1799573085526, 1799573085718);
INSERT INTO public.users VALUES ('admin', true, 1799573084728, NULL);
INSERT INTO public.users VALUES ('ann', false, 1799573085353, NULL);
INSERT INTO public.users VALUES ('bob', false, 1799573085444, NULL);
INSERT INTO public.users VALUES ('removed', false, 1799573085506, 1799573085710);
SELECT pg_catalog.setval('public.jobs_number_seq', 9, true);
SELECT pg_catalog.setval('public.schedules_number_seq', 2, true);
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.catalogue
    ADD CONSTRAINT catalogue_pkey PRIMARY KEY (owner, name);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.logs
    ADD CONSTRAINT logs_pkey PRIMARY KEY (job, start);
ALTER TABLE ONLY public.published
    ADD CONSTRAINT published_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (schedule, number);
ALTER TABLE ONLY public.schedules
    ADD CONSTRAINT schedules_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.service
    ADD CONSTRAINT service_pkey PRIMARY KEY (mark);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY public.tasks
    ADD CONSTRAINT tasks_pkey PRIMARY KEY (job, id, attempt);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.uploads
    ADD CONSTRAINT uploads_pkey PRIMARY KEY (job, id);
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.workers
    ADD CONSTRAINT workers_pkey PRIMARY KEY (id);
CREATE INDEX jobs_by_creation ON public.jobs USING btree (created_at);
CREATE INDEX jobs_by_deaths ON public.jobs USING btree (state, deaths);
CREATE INDEX jobs_by_finish ON public.jobs USING btree (finished_at) WHERE (finished_at IS NOT NULL);
CREATE UNIQUE INDEX jobs_by_id ON public.jobs USING btree (id);
CREATE INDEX jobs_by_kind ON public.jobs USING btree (kind, number);
CREATE INDEX jobs_by_owner ON public.jobs USING btree (owner, number);
CREATE INDEX jobs_by_parent ON public.jobs USING btree (parent, number) WHERE (parent IS NOT NULL);
CREATE UNIQUE INDEX jobs_by_request ON public.jobs USING btree (owner, idempotency_key) WHERE (idempotency_key IS NOT NULL);
CREATE INDEX jobs_by_state ON public.jobs USING btree (state, number);
CREATE INDEX jobs_by_state_and_owner ON public.jobs USING btree (state, owner, number);
CREATE INDEX jobs_committing ON public.jobs USING btree (output) WHERE (decision IS NOT NULL);
CREATE UNIQUE INDEX jobs_reserving ON public.jobs USING btree (output) WHERE (finished_at IS NULL);
CREATE INDEX jobs_reserving_others ON public.jobs USING btree (number) WHERE ((finished_at IS NULL) AND (other_outputs IS NOT NULL));
CREATE INDEX jobs_to_wake ON public.jobs USING btree (wake_at) WHERE (wake_at IS NOT NULL);
CREATE INDEX jobs_waking ON public.jobs USING btree (wakes) WHERE (wakes IS NOT NULL);
CREATE INDEX runs_by_job ON public.runs USING btree (job);
CREATE INDEX runs_by_state ON public.runs USING btree (state, schedule, "time");
CREATE UNIQUE INDEX schedules_by_id ON public.schedules USING btree (id);
CREATE INDEX schedules_by_next ON public.schedules USING btree (next_at);
CREATE INDEX schedules_by_owner ON public.schedules USING btree (owner, number);
CREATE UNIQUE INDEX tokens_by_hash ON public.tokens USING btree (hash);
ALTER TABLE ONLY public.catalogue
    ADD CONSTRAINT catalogue_owner_fkey FOREIGN KEY (owner) REFERENCES public.users(name);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_owner_fkey FOREIGN KEY (owner) REFERENCES public.users(name);
ALTER TABLE ONLY public.logs
    ADD CONSTRAINT logs_job_fkey FOREIGN KEY (job) REFERENCES public.jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_schedule_fkey FOREIGN KEY (schedule) REFERENCES public.schedules(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.schedules
    ADD CONSTRAINT schedules_owner_fkey FOREIGN KEY (owner) REFERENCES public.users(name);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_token_fkey FOREIGN KEY (token) REFERENCES public.tokens(id);
ALTER TABLE ONLY public.tasks
    ADD CONSTRAINT tasks_job_fkey FOREIGN KEY (job) REFERENCES public.jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_owner_fkey FOREIGN KEY (owner) REFERENCES public.users(name);
