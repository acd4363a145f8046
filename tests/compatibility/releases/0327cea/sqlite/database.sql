BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE catalogue (
	owner TEXT NOT NULL, 
	name TEXT NOT NULL, 
	entry JSON NOT NULL, 
	PRIMARY KEY (owner, name), 
	FOREIGN KEY(owner) REFERENCES users (name)
);
INSERT INTO "catalogue" VALUES('ann','shop.sales','{"columns": [{"name": "item", "type": "string", "comment": "Its name"}, {"name": "amount", "type": "decimal(6,2)"}], "partitioned_by": [{"name": "day", "type": "string"}], "folder": "user/ann/warehouse/shop.db/sales"}');
INSERT INTO "catalogue" VALUES('ann','default.colors','{"columns": [{"name": "item", "type": "string"}, {"name": "color", "type": "string"}], "storage": {"delimiter": ",", "skip_lines": 1}, "folder": "user/ann/colors", "external": true}');
INSERT INTO "catalogue" VALUES('ann','shop','{}');
INSERT INTO "catalogue" VALUES('ann','default.totals','{"columns": [{"name": "item", "type": "string"}, {"name": "total", "type": "decimal(16,2)"}], "query": "SELECT item, sum(amount) AS total FROM shop.sales GROUP BY item", "database": "default"}');
CREATE TABLE jobs (
	number INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	name TEXT NOT NULL, 
	state TEXT NOT NULL, 
	attempt INTEGER NOT NULL, 
	deaths INTEGER NOT NULL, 
	restarts INTEGER NOT NULL, 
	worker TEXT, 
	lease_ends_at BIGINT, 
	created_at BIGINT NOT NULL, 
	started_at BIGINT, 
	finished_at BIGINT, 
	output TEXT, 
	other_outputs JSON, 
	idempotency_key TEXT, 
	request_hash TEXT, 
	log_bytes BIGINT NOT NULL, 
	history TEXT NOT NULL, 
	progress JSON, 
	counters JSON, 
	summary JSON, 
	error JSON, 
	notes JSON, 
	spec JSON NOT NULL, 
	decision JSON, 
	parts JSON, 
	originals JSON, 
	parent TEXT, 
	step TEXT, 
	wakes TEXT, 
	footprint JSON, 
	flow JSON, 
	turn INTEGER, 
	wake_at BIGINT, 
	held_until BIGINT, 
	PRIMARY KEY (number), 
	FOREIGN KEY(owner) REFERENCES users (name)
);
INSERT INTO "jobs" VALUES(1,'20270110-092430-77cee6607b6b','ann','streaming','','succeeded',1,0,0,'fc69942b870a',1799573081157,1799573070239,1799573071157,1799573071684,'user/ann/counts',NULL,'first-count','e4a43986252982b3db1a89bd5d2fbebbd497b319d06c44191fb3c1393babe28e',0,'1799573070239 queued 
1799573071157 running Taken by worker fc69942b870a.
1799573071684 succeeded 
','{"fraction": 1, "phase": "reduce", "maps": 1, "maps_done": 1, "reduces": 1, "reduces_done": 1}','{"words": {"tasks": 1}}','{"input_files": 1, "input_bytes": 9, "map_input_records": 2, "map_output_records": 4, "output_records": 3, "output_bytes": 13, "reducer_records": [4], "heaviest_keys": [{"key": "b", "records": 2}, {"key": "a", "records": 1}, {"key": "\u00e9", "records": 1}], "failed_tasks": 0}',NULL,'[]','{"kind": "streaming", "output": "counts", "input": ["words.txt"], "mapper": "sh map.sh", "reducer": "sh reduce.sh", "files": ["/.mapmill/ann/20270110-092430-77cee6607b6b/files/map.sh", "/.mapmill/ann/20270110-092430-77cee6607b6b/files/reduce.sh"]}',NULL,'[["user/ann/counts/part-00000", 13, "18f95e2c9358b0b2-d"]]','{".mapmill/ann/20270110-092430-77cee6607b6b/files/map.sh": "user/ann/map.sh", ".mapmill/ann/20270110-092430-77cee6607b6b/files/reduce.sh": "user/ann/reduce.sh"}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(2,'20270110-092431-77ceca94c94c','ann','hive','','succeeded',1,0,0,'fc69942b870a',1799573082233,1799573071969,1799573071978,1799573072682,'user/ann/job-outputs/20270110-092431-77ceca94c94c','["user/ann/warehouse/shop.db/sales/day=mon", "user/ann/warehouse/shop.db/sales/day=tue"]',NULL,NULL,0,'1799573071969 queued 
1799573071978 running Taken by worker fc69942b870a.
1799573072682 succeeded 
','{"fraction": 1, "phase": "sql", "maps": 0, "maps_done": 0, "reduces": 0, "reduces_done": 0}','{}','{"output_records": 3, "output_bytes": 27, "unreadable": {"rows": 0, "examples": []}}',NULL,'[]','{"kind": "hive", "script": "\nCREATE DATABASE shop;\nCREATE TABLE shop.sales (item STRING COMMENT ''Its name'', amount DECIMAL(6,2)) PARTITIONED BY (day STRING);\nINSERT INTO shop.sales PARTITION (day=''mon'') VALUES (''tea'', 1.50), (''jam'', 2.25);\nINSERT INTO shop.sales PARTITION (day=''tue'') VALUES (''tea'', 3.00);\nCREATE EXTERNAL TABLE colors (item STRING, color STRING) ROW FORMAT DELIMITED FIELDS TERMINATED BY '',''\nLOCATION ''colors'' TBLPROPERTIES (''skip.header.line.count''=''1'');\nCREATE VIEW totals AS SELECT item, sum(amount) AS total FROM shop.sales GROUP BY item;\n"}',NULL,'[]',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(3,'20270110-092432-77ce7f15f87b','ann','workflow','','failed',1,0,0,NULL,NULL,1799573072737,1799573072747,1799573073579,NULL,NULL,NULL,NULL,613,'1799573072737 queued 
1799573072747 running 
1799573073579 failed 
',NULL,NULL,NULL,'{"message": "Step ''merge'' failed. The mapper `awk ''/closed/ { exit 1 } { print }''` exited with status 1.", "fix": null, "script": null, "line": null, "source": null, "stderr": "", "exit_status": 1, "step": "merge", "task": "map-00000", "input": "gate.txt", "record": {"line": 1, "text": "closed\t0"}, "record_search": null}','[]','{"kind": "workflow", "steps": {"clear": {"kind": "delete", "path": "stale"}, "count": {"input": "words.txt", "mapper": "sh map.sh", "reducer": "sh reduce.sh", "files": ["map.sh", "reduce.sh"], "after": "clear"}, "append": {"kind": "hive", "script": "INSERT INTO shop.sales PARTITION (day=''tue'') VALUES (''jam'', 0.75)"}, "merge": {"input": ["${count.output}", "gate.txt"], "mapper": "awk ''/closed/ { exit 1 } { print }''", "reducer": "cat", "attempts": 1, "after": ["count", "append"]}}, "copies": {"map.sh": "/.mapmill/ann/20270110-092432-77ce7f15f87b/copies/0/map.sh", "reduce.sh": "/.mapmill/ann/20270110-092432-77ce7f15f87b/copies/1/reduce.sh"}}',NULL,NULL,'{".mapmill/ann/20270110-092432-77ce7f15f87b/copies/0/map.sh": "user/ann/map.sh", ".mapmill/ann/20270110-092432-77ce7f15f87b/copies/1/reduce.sh": "user/ann/reduce.sh"}',NULL,NULL,NULL,NULL,'{"output": "user/ann/job-outputs/20270110-092432-77ce7f15f87b", "steps": [{"name": "clear", "kind": "delete", "after": [], "state": "succeeded", "attempts": 1, "fraction": 1.0, "detail": "Deleted ''stale''.", "started_at": "2027-01-10T09:24:32.766000Z", "finished_at": "2027-01-10T09:24:32.791000Z"}, {"name": "count", "kind": "streaming", "after": ["clear"], "state": "succeeded", "job": "20270110-092432-77ceaaf945c4", "jobs": ["20270110-092432-77ceaaf945c4"], "attempts": 1, "fraction": 1.0, "counters": {"words": {"tasks": 1}}, "output": "user/ann/job-outputs/20270110-092432-77ceaaf945c4", "started_at": "2027-01-10T09:24:32.845000Z", "finished_at": "2027-01-10T09:24:33.256000Z"}, {"name": "append", "kind": "hive", "after": [], "state": "succeeded", "job": "20270110-092432-77cedc0340c6", "jobs": ["20270110-092432-77cedc0340c6"], "attempts": 1, "fraction": 1.0, "output": "user/ann/job-outputs/20270110-092432-77cedc0340c6", "started_at": "2027-01-10T09:24:32.769000Z", "finished_at": "2027-01-10T09:24:33.205000Z"}, {"name": "merge", "kind": "streaming", "after": ["count", "append"], "state": "failed", "job": "20270110-092433-77ce1d35ead8", "jobs": ["20270110-092433-77ce1d35ead8"], "attempts": 1, "fraction": 0.25, "error": "The mapper `awk ''/closed/ { exit 1 } { print }''` exited with status 1.", "started_at": "2027-01-10T09:24:33.307000Z", "finished_at": "2027-01-10T09:24:33.559000Z"}], "shipped": {"count": ["user/ann/map.sh", "user/ann/reduce.sh"]}, "cleared": {"clear": "user/ann/stale"}}',10,NULL,0);
INSERT INTO "jobs" VALUES(4,'20270110-092432-77cedc0340c6','ann','hive','append','succeeded',1,0,0,'fc69942b870a',1799573082769,1799573072762,1799573072769,1799573073205,'user/ann/job-outputs/20270110-092432-77cedc0340c6','["user/ann/warehouse/shop.db/sales/day=tue"]',NULL,NULL,0,'1799573072762 queued Step append of workflow 20270110-092432-77ce7f15f87b.
1799573072769 running Taken by worker fc69942b870a.
1799573073205 succeeded 
','{"fraction": 1, "phase": "sql", "maps": 0, "maps_done": 0, "reduces": 0, "reduces_done": 0}','{}','{"output_records": 1, "output_bytes": 9, "unreadable": {"rows": 0, "examples": []}}',NULL,'[]','{"kind": "hive", "name": "append", "script": "INSERT INTO shop.sales PARTITION (day=''tue'') VALUES (''jam'', 0.75)"}',NULL,'[]',NULL,'20270110-092432-77ce7f15f87b','append',NULL,'{"is_complete": true, "tables": {"shop.sales": {"columns": [{"name": "item", "type": "string", "comment": "Its name"}, {"name": "amount", "type": "decimal(6,2)"}], "partitioned_by": [{"name": "day", "type": "string"}], "folder": "user/ann/warehouse/shop.db/sales"}}, "wrote": ["user/ann/job-outputs/20270110-092432-77cedc0340c6/_SUCCESS", "user/ann/warehouse/shop.db/sales/day=tue/_SUCCESS", "user/ann/warehouse/shop.db/sales/day=tue/part-r-00002"], "removed": ["user/ann/warehouse/shop.db/sales/day=tue/_SUCCESS"], "appended": ["user/ann/warehouse/shop.db/sales/day=tue/part-r-00002"]}',NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(5,'20270110-092432-77ceaaf945c4','ann','streaming','count','succeeded',1,0,0,'fc69942b870a',1799573083253,1799573072836,1799573072845,1799573073256,'user/ann/job-outputs/20270110-092432-77ceaaf945c4',NULL,NULL,NULL,0,'1799573072836 queued Step count of workflow 20270110-092432-77ce7f15f87b.
1799573072845 running Taken by worker fc69942b870a.
1799573073256 succeeded 
','{"fraction": 1, "phase": "reduce", "maps": 1, "maps_done": 1, "reduces": 1, "reduces_done": 1}','{"words": {"tasks": 1}}','{"input_files": 1, "input_bytes": 9, "map_input_records": 2, "map_output_records": 4, "output_records": 3, "output_bytes": 13, "reducer_records": [4], "heaviest_keys": [{"key": "b", "records": 2}, {"key": "a", "records": 1}, {"key": "\u00e9", "records": 1}], "failed_tasks": 0}',NULL,'[]','{"kind": "streaming", "name": "count", "input": ["words.txt"], "mapper": "sh map.sh", "reducer": "sh reduce.sh", "files": ["/.mapmill/ann/20270110-092432-77ceaaf945c4/files/map.sh", "/.mapmill/ann/20270110-092432-77ceaaf945c4/files/reduce.sh"]}',NULL,'[["user/ann/job-outputs/20270110-092432-77ceaaf945c4/part-00000", 13, "18f95e2cee4d0888-d"]]','{".mapmill/ann/20270110-092432-77ceaaf945c4/files/map.sh": "user/ann/map.sh", ".mapmill/ann/20270110-092432-77ceaaf945c4/files/reduce.sh": "user/ann/reduce.sh"}','20270110-092432-77ce7f15f87b','count',NULL,'{"is_complete": true, "read": {"user/ann/words.txt": "18f95e2c26ae1458-9"}, "wrote": ["user/ann/job-outputs/20270110-092432-77ceaaf945c4/_SUCCESS", "user/ann/job-outputs/20270110-092432-77ceaaf945c4/part-00000"]}',NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(6,'20270110-092433-77ce1d35ead8','ann','streaming','merge','failed',1,0,0,'fc69942b870a',1799573083307,1799573073292,1799573073307,1799573073559,'user/ann/job-outputs/20270110-092432-77ce7f15f87b',NULL,NULL,NULL,102,'1799573073292 queued Step merge of workflow 20270110-092432-77ce7f15f87b.
1799573073307 running Taken by worker fc69942b870a.
1799573073559 failed 
','{"fraction": 0.25, "phase": "map", "maps": 2, "maps_done": 1, "reduces": 1, "reduces_done": 0}','{}',NULL,'{"message": "The mapper `awk ''/closed/ { exit 1 } { print }''` exited with status 1.", "fix": null, "script": null, "line": null, "source": null, "stderr": "", "exit_status": 1, "step": null, "task": "map-00000", "input": "gate.txt", "record": {"line": 1, "text": "closed\t0"}, "record_search": null}','[]','{"kind": "streaming", "name": "merge", "input": ["job-outputs/20270110-092432-77ceaaf945c4", "gate.txt"], "mapper": "awk ''/closed/ { exit 1 } { print }''", "reducer": "cat", "attempts": 1}',NULL,NULL,NULL,'20270110-092432-77ce7f15f87b','merge',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(7,'20270110-092433-77ce08a795ab','ann','streaming','count','succeeded',1,0,0,'fc69942b870a',1799573083726,1799573073707,1799573073726,1799573073869,'user/ann/job-outputs/20270110-092433-77ce08a795ab',NULL,NULL,NULL,0,'1799573073707 queued The run of schedule 035391943f39 for 2027-01-10T10:24:33+01:00.
1799573073726 running Taken by worker fc69942b870a.
1799573073869 succeeded 
','{"fraction": 1, "phase": "reduce", "maps": 1, "maps_done": 1, "reduces": 1, "reduces_done": 1}','{"words": {"tasks": 1}}','{"input_files": 1, "input_bytes": 9, "map_input_records": 2, "map_output_records": 4, "output_records": 3, "output_bytes": 13, "reducer_records": [4], "heaviest_keys": [{"key": "b", "records": 2}, {"key": "a", "records": 1}, {"key": "\u00e9", "records": 1}], "failed_tasks": 0}',NULL,'[]','{"kind": "streaming", "name": "count", "input": ["words.txt"], "mapper": "sh map.sh", "reducer": "sh reduce.sh", "files": ["/.mapmill/ann/20270110-092433-77ce08a795ab/files/map.sh", "/.mapmill/ann/20270110-092433-77ce08a795ab/files/reduce.sh"]}',NULL,'[["user/ann/job-outputs/20270110-092433-77ce08a795ab/part-00000", 13, "18f95e2d16317fe1-d"]]','{".mapmill/ann/20270110-092433-77ce08a795ab/files/map.sh": "user/ann/map.sh", ".mapmill/ann/20270110-092433-77ce08a795ab/files/reduce.sh": "user/ann/reduce.sh"}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(8,'20270110-092433-77ced7594015','ann','streaming','','queued',1,0,0,'fc69942b870a',1799573083990,1799573073982,1799573073990,NULL,'user/ann/committing',NULL,NULL,NULL,0,'1799573073982 queued 
1799573073990 running Taken by worker fc69942b870a.
1799573074101 queued Its worker shut down.
','{"fraction": 1, "phase": "reduce", "maps": 1, "maps_done": 1, "reduces": 1, "reduces_done": 1}','{"words": {"tasks": 1}}','{"input_files": 1, "input_bytes": 9, "map_input_records": 2, "map_output_records": 4, "output_records": 3, "output_bytes": 13, "reducer_records": [4], "heaviest_keys": [{"key": "b", "records": 2}, {"key": "a", "records": 1}, {"key": "\u00e9", "records": 1}], "failed_tasks": 0}',NULL,'[]','{"kind": "streaming", "output": "committing", "input": ["words.txt"], "mapper": "sh map.sh", "reducer": "sh reduce.sh", "files": ["/.mapmill/ann/20270110-092433-77ced7594015/files/map.sh", "/.mapmill/ann/20270110-092433-77ced7594015/files/reduce.sh"]}','{"uploads": [{"key": "user/ann/committing/part-00000", "id": "46d3d8896943a161d20360147bca8642", "size": 13, "parts": ["18f95e2d21f89f70-d"]}], "marker": {"key": "user/ann/committing/_SUCCESS", "id": "26a375f6a1e2cbf1d248c66e61d5f98b", "size": 0, "parts": ["18f95e2d2288e190-0"]}, "old": [], "kept": [], "others": [], "dropped": {}, "catalogue": {}}',NULL,'{".mapmill/ann/20270110-092433-77ced7594015/files/map.sh": "user/ann/map.sh", ".mapmill/ann/20270110-092433-77ced7594015/files/reduce.sh": "user/ann/reduce.sh"}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(9,'20270110-092437-77ce27039705','ann','streaming','','queued',0,0,0,NULL,NULL,1799573077605,NULL,NULL,'shared/queued',NULL,NULL,NULL,0,'1799573077605 queued 
',NULL,NULL,NULL,NULL,'[]','{"kind": "streaming", "output": "/shared/queued", "secrets": {"KEY": "seven77"}, "input": ["words.txt"], "mapper": "sh -c ''echo ${#KEY}''"}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE logs (
	job TEXT NOT NULL, 
	start BIGINT NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (job, start), 
	FOREIGN KEY(job) REFERENCES jobs (id) ON DELETE CASCADE
);
INSERT INTO "logs" VALUES('20270110-092432-77ce7f15f87b',0,X'323032372D30312D31302030393A32343A333220537465702027617070656E6427207374617274732C206173206A6F622032303237303131302D3039323433322D3737636564633033343063362E0A');
INSERT INTO "logs" VALUES('20270110-092432-77ce7f15f87b',79,X'323032372D30312D31302030393A32343A333220537465702027636C65617227207375636365656465642E2044656C6574656420277374616C65272E0A');
INSERT INTO "logs" VALUES('20270110-092432-77ce7f15f87b',140,X'323032372D30312D31302030393A32343A333220537465702027636F756E7427207374617274732C206173206A6F622032303237303131302D3039323433322D3737636561616639343563342E0A');
INSERT INTO "logs" VALUES('20270110-092432-77ce7f15f87b',218,X'323032372D30312D31302030393A32343A333320537465702027617070656E6427207375636365656465642E20497473206F757470757420697320276A6F622D6F7574707574732F32303237303131302D3039323433322D373763656463303334306336272E0A');
INSERT INTO "logs" VALUES('20270110-092432-77ce7f15f87b',321,X'323032372D30312D31302030393A32343A333320537465702027636F756E7427207375636365656465642E20497473206F757470757420697320276A6F622D6F7574707574732F32303237303131302D3039323433322D373763656161663934356334272E0A323032372D30312D31302030393A32343A3333205374657020276D6572676527207374617274732C206173206A6F622032303237303131302D3039323433332D3737636531643335656164382E0A');
INSERT INTO "logs" VALUES('20270110-092433-77ce1d35ead8',0,X'417474656D70742031206174206D61702D3030303030206661696C65642E20546865206D6170706572206061776B20272F636C6F7365642F207B20657869742031207D207B207072696E74207D27602065786974656420776974682073746174757320312E0A');
INSERT INTO "logs" VALUES('20270110-092432-77ce7f15f87b',501,X'323032372D30312D31302030393A32343A3333205374657020276D6572676527206661696C65642E20546865206D6170706572206061776B20272F636C6F7365642F207B20657869742031207D207B207072696E74207D27602065786974656420776974682073746174757320312E0A');
CREATE TABLE published (
	"key" TEXT NOT NULL, 
	etag TEXT NOT NULL, 
	job TEXT NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "published" VALUES('user/ann/counts/part-00000','18f95e2c9358b0b2-d','20270110-092430-77cee6607b6b');
INSERT INTO "published" VALUES('user/ann/counts/_SUCCESS','18f95e2c941cfd2b-0','20270110-092430-77cee6607b6b');
INSERT INTO "published" VALUES('user/ann/job-outputs/20270110-092431-77ceca94c94c/_SUCCESS','18f95e2ccf3d3340-0','20270110-092431-77ceca94c94c');
INSERT INTO "published" VALUES('user/ann/warehouse/shop.db/sales/day=mon/part-r-00000','18f95e2cccc6a192-12','20270110-092431-77ceca94c94c');
INSERT INTO "published" VALUES('user/ann/warehouse/shop.db/sales/day=mon/_SUCCESS','18f95e2ccf835fec-0','20270110-092431-77ceca94c94c');
INSERT INTO "published" VALUES('user/ann/job-outputs/20270110-092432-77cedc0340c6/_SUCCESS','18f95e2cec5e8866-0','20270110-092432-77cedc0340c6');
INSERT INTO "published" VALUES('user/ann/warehouse/shop.db/sales/day=tue/part-r-00001','18f95e2ccdc5565a-9','20270110-092432-77cedc0340c6');
INSERT INTO "published" VALUES('user/ann/warehouse/shop.db/sales/day=tue/part-r-00002','18f95e2ce85b9231-9','20270110-092432-77cedc0340c6');
INSERT INTO "published" VALUES('user/ann/warehouse/shop.db/sales/day=tue/_SUCCESS','18f95e2cec71958b-0','20270110-092432-77cedc0340c6');
INSERT INTO "published" VALUES('user/ann/job-outputs/20270110-092432-77ceaaf945c4/part-00000','18f95e2cee4d0888-d','20270110-092432-77ceaaf945c4');
INSERT INTO "published" VALUES('user/ann/job-outputs/20270110-092432-77ceaaf945c4/_SUCCESS','18f95e2cef7a96e0-0','20270110-092432-77ceaaf945c4');
INSERT INTO "published" VALUES('user/ann/job-outputs/20270110-092433-77ce08a795ab/part-00000','18f95e2d16317fe1-d','20270110-092433-77ce08a795ab');
INSERT INTO "published" VALUES('user/ann/job-outputs/20270110-092433-77ce08a795ab/_SUCCESS','18f95e2d16c5247a-0','20270110-092433-77ce08a795ab');
CREATE TABLE runs (
	schedule TEXT NOT NULL, 
	number BIGINT NOT NULL, 
	time BIGINT NOT NULL, 
	"trigger" TEXT NOT NULL, 
	state TEXT NOT NULL, 
	job TEXT, 
	detail TEXT, 
	look_at BIGINT NOT NULL, 
	created_at BIGINT NOT NULL, 
	idempotency_key TEXT, 
	request_hash TEXT, 
	PRIMARY KEY (schedule, number), 
	FOREIGN KEY(schedule) REFERENCES schedules (id) ON DELETE CASCADE
);
INSERT INTO "runs" VALUES('035391943f39',1,1799573073000,'manual','queued','20270110-092433-77ce08a795ab',NULL,0,1799573073717,NULL,NULL);
CREATE TABLE schedules (
	number INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	name TEXT NOT NULL, 
	contents JSON NOT NULL, 
	folder TEXT, 
	paused BOOLEAN NOT NULL, 
	revision BIGINT NOT NULL, 
	claimed_until BIGINT NOT NULL, 
	last_at BIGINT NOT NULL, 
	next_at BIGINT, 
	forgotten_from BIGINT, 
	forgotten_to BIGINT, 
	created_at BIGINT NOT NULL, 
	idempotency_key TEXT, 
	request_hash TEXT, 
	PRIMARY KEY (number), 
	FOREIGN KEY(owner) REFERENCES users (name)
);
INSERT INTO "schedules" VALUES(1,'035391943f39','ann','yearly','{"definition": {"cron": "@yearly", "at": null, "timezone": "Europe/Paris", "name": "yearly", "job": {"design": "/shared/designs/count.json"}, "missed": "skip", "overlap": "queue", "wait_for": [], "wait_seconds": 86400, "paused": false}, "uploads": [], "notes": [], "secrets": []}',NULL,0,1,0,0,1830294000000,NULL,NULL,1799573073662,NULL,NULL);
INSERT INTO "schedules" VALUES(2,'bd1e06af733a','ann','paused','{"definition": {"cron": "* * * * * *", "at": null, "timezone": "UTC", "name": "paused", "job": {"input": "counts", "reducers": 0}, "missed": "latest", "overlap": "skip", "wait_for": ["counts"], "wait_seconds": 86400, "paused": true}, "uploads": [{"field": "mapper", "name": "first.sh"}], "notes": [], "secrets": []}','20270110-092433-77ce64c69cef',1,0,0,0,1799573074000,NULL,NULL,1799573073944,NULL,NULL);
CREATE TABLE service (
	mark TEXT NOT NULL, 
	PRIMARY KEY (mark)
);
INSERT INTO "service" VALUES('77ce');
CREATE TABLE sessions (
	hash TEXT NOT NULL, 
	token TEXT NOT NULL, 
	host TEXT, 
	ends_at BIGINT NOT NULL, 
	PRIMARY KEY (hash), 
	FOREIGN KEY(token) REFERENCES tokens (id)
);
INSERT INTO "sessions" VALUES('9606d843ad17eddbef38148d16206e9d51e91915209882cc86d706ecde90c8a9','826daae63972',NULL,1799576668916);
INSERT INTO "sessions" VALUES('6e438069d9ed9d2fdedb545cf550dacac2ceff772240608b6010d83bbe41a1dc','826daae63972',NULL,1799576677347);
CREATE TABLE tasks (
	job TEXT NOT NULL, 
	id TEXT NOT NULL, 
	attempt INTEGER NOT NULL, 
	state TEXT NOT NULL, 
	record JSON NOT NULL, 
	PRIMARY KEY (job, id, attempt), 
	FOREIGN KEY(job) REFERENCES jobs (id) ON DELETE CASCADE
);
INSERT INTO "tasks" VALUES('20270110-092430-77cee6607b6b','map-00000',1,'succeeded','{"id": "map-00000", "attempt": 1, "state": "succeeded", "started_at": "2027-01-10T09:24:31.427643Z", "finished_at": "2027-01-10T09:24:31.622544Z", "input": "words.txt", "start": 0, "length": 9, "records_in": 2, "records_out": 4, "status": "", "error": null}');
INSERT INTO "tasks" VALUES('20270110-092430-77cee6607b6b','reduce-00000',1,'succeeded','{"id": "reduce-00000", "attempt": 1, "state": "succeeded", "started_at": "2027-01-10T09:24:31.624696Z", "finished_at": "2027-01-10T09:24:31.666339Z", "input": null, "start": null, "length": null, "records_in": 4, "records_out": 3, "status": "", "error": null}');
INSERT INTO "tasks" VALUES('20270110-092431-77ceca94c94c','01.sql',1,'succeeded','{"id": "01.sql", "attempt": 1, "state": "succeeded", "started_at": "2027-01-10T09:24:32.374993Z", "finished_at": "2027-01-10T09:24:32.653622Z", "input": null, "start": null, "length": null, "records_in": 0, "records_out": 3, "status": "", "error": null}');
INSERT INTO "tasks" VALUES('20270110-092432-77cedc0340c6','01.sql',1,'succeeded','{"id": "01.sql", "attempt": 1, "state": "succeeded", "started_at": "2027-01-10T09:24:32.781689Z", "finished_at": "2027-01-10T09:24:33.126464Z", "input": null, "start": null, "length": null, "records_in": 0, "records_out": 1, "status": "", "error": null}');
INSERT INTO "tasks" VALUES('20270110-092432-77ceaaf945c4','map-00000',1,'succeeded','{"id": "map-00000", "attempt": 1, "state": "succeeded", "started_at": "2027-01-10T09:24:32.891152Z", "finished_at": "2027-01-10T09:24:33.171089Z", "input": "words.txt", "start": 0, "length": 9, "records_in": 2, "records_out": 4, "status": "", "error": null}');
INSERT INTO "tasks" VALUES('20270110-092432-77ceaaf945c4','reduce-00000',1,'succeeded','{"id": "reduce-00000", "attempt": 1, "state": "succeeded", "started_at": "2027-01-10T09:24:33.171234Z", "finished_at": "2027-01-10T09:24:33.192276Z", "input": null, "start": null, "length": null, "records_in": 4, "records_out": 3, "status": "", "error": null}');
INSERT INTO "tasks" VALUES('20270110-092433-77ce1d35ead8','map-00001',1,'succeeded','{"id": "map-00001", "attempt": 1, "state": "succeeded", "started_at": "2027-01-10T09:24:33.366894Z", "finished_at": "2027-01-10T09:24:33.421466Z", "input": "job-outputs/20270110-092432-77ceaaf945c4/part-00000", "start": 0, "length": 13, "records_in": 3, "records_out": 3, "status": "", "error": null}');
INSERT INTO "tasks" VALUES('20270110-092433-77ce1d35ead8','map-00000',1,'failed','{"id": "map-00000", "attempt": 1, "state": "failed", "started_at": "2027-01-10T09:24:33.369270Z", "finished_at": "2027-01-10T09:24:33.424477Z", "input": "gate.txt", "start": 0, "length": 9, "records_in": 1, "records_out": 0, "status": "", "error": "The mapper `awk ''/closed/ { exit 1 } { print }''` exited with status 1."}');
INSERT INTO "tasks" VALUES('20270110-092433-77ce08a795ab','map-00000',1,'succeeded','{"id": "map-00000", "attempt": 1, "state": "succeeded", "started_at": "2027-01-10T09:24:33.750801Z", "finished_at": "2027-01-10T09:24:33.844564Z", "input": "words.txt", "start": 0, "length": 9, "records_in": 2, "records_out": 4, "status": "", "error": null}');
INSERT INTO "tasks" VALUES('20270110-092433-77ce08a795ab','reduce-00000',1,'succeeded','{"id": "reduce-00000", "attempt": 1, "state": "succeeded", "started_at": "2027-01-10T09:24:33.844822Z", "finished_at": "2027-01-10T09:24:33.858597Z", "input": null, "start": null, "length": null, "records_in": 4, "records_out": 3, "status": "", "error": null}');
INSERT INTO "tasks" VALUES('20270110-092433-77ced7594015','map-00000',1,'succeeded','{"id": "map-00000", "attempt": 1, "state": "succeeded", "started_at": "2027-01-10T09:24:34.013413Z", "finished_at": "2027-01-10T09:24:34.039077Z", "input": "words.txt", "start": 0, "length": 9, "records_in": 2, "records_out": 4, "status": "", "error": null}');
INSERT INTO "tasks" VALUES('20270110-092433-77ced7594015','reduce-00000',1,'succeeded','{"id": "reduce-00000", "attempt": 1, "state": "succeeded", "started_at": "2027-01-10T09:24:34.039239Z", "finished_at": "2027-01-10T09:24:34.056242Z", "input": null, "start": null, "length": null, "records_in": 4, "records_out": 3, "status": "", "error": null}');
CREATE TABLE tokens (
	id TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	hash TEXT NOT NULL, 
	label TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	revoked_at BIGINT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(owner) REFERENCES users (name)
);
INSERT INTO "tokens" VALUES('826daae63972','admin','17c00b44d843f2f57801cf4e618236bc7c1c45f213e4471ac4040d5b8a07821f','home',1799573068907,NULL);
INSERT INTO "tokens" VALUES('25a0bf2df387','ann','aa45c1b1310bd0849d9947bcdc111c820732038d907570228e1a2dff24d64f61','',1799573069445,NULL);
INSERT INTO "tokens" VALUES('6ea04e952f2b','bob','618848ecce34428039f608859a9e060f131d3959f4ac7eb1bc610016149e337b','',1799573069526,NULL);
INSERT INTO "tokens" VALUES('6119824ca586','removed','03b92b538a7f80285029b810181721a7b03eb71a27a61d70d5070c25ba0ba804','',1799573069573,1799573069746);
INSERT INTO "tokens" VALUES('c9f4dd5a50fd','ann','70e31ae07e442f2a6a133d18c61c2ed20bc8874a6b052fffa55727233cb6ab8d','laptop',1799573069646,1799573069700);
CREATE TABLE uploads (
	job TEXT NOT NULL, 
	id TEXT NOT NULL, 
	attempt INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	PRIMARY KEY (job, id)
);
CREATE TABLE users (
	name TEXT NOT NULL, 
	admin BOOLEAN NOT NULL, 
	created_at BIGINT NOT NULL, 
	deleted_at BIGINT, 
	PRIMARY KEY (name)
);
INSERT INTO "users" VALUES('admin',1,1799573068903,NULL);
INSERT INTO "users" VALUES('ann',0,1799573069392,NULL);
INSERT INTO "users" VALUES('bob',0,1799573069486,NULL);
INSERT INTO "users" VALUES('removed',0,1799573069570,1799573069735);
CREATE TABLE workers (
	id TEXT NOT NULL, 
	about JSON NOT NULL, 
	draining BOOLEAN NOT NULL, 
	started_at BIGINT NOT NULL, 
	seen_at BIGINT NOT NULL, 
	lease_ends_at BIGINT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE UNIQUE INDEX tokens_by_hash ON tokens (hash);
CREATE UNIQUE INDEX jobs_by_id ON jobs (id);
CREATE INDEX jobs_by_owner ON jobs (owner, number);
CREATE INDEX jobs_by_kind ON jobs (kind, number);
CREATE INDEX jobs_by_state ON jobs (state, number);
CREATE INDEX jobs_by_state_and_owner ON jobs (state, owner, number);
CREATE INDEX jobs_by_deaths ON jobs (state, deaths);
CREATE INDEX jobs_by_creation ON jobs (created_at);
CREATE INDEX jobs_by_finish ON jobs (finished_at) WHERE finished_at IS NOT NULL;
CREATE UNIQUE INDEX jobs_reserving ON jobs (output) WHERE finished_at IS NULL;
CREATE INDEX jobs_reserving_others ON jobs (number) WHERE finished_at IS NULL AND other_outputs IS NOT NULL;
CREATE INDEX jobs_committing ON jobs (output) WHERE decision IS NOT NULL;
CREATE INDEX jobs_by_parent ON jobs (parent, number) WHERE parent IS NOT NULL;
CREATE INDEX jobs_waking ON jobs (wakes) WHERE wakes IS NOT NULL;
CREATE INDEX jobs_to_wake ON jobs (wake_at) WHERE wake_at IS NOT NULL;
CREATE UNIQUE INDEX jobs_by_request ON jobs (owner, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE UNIQUE INDEX schedules_by_id ON schedules (id);
CREATE INDEX schedules_by_owner ON schedules (owner, number);
CREATE INDEX schedules_by_next ON schedules (next_at);
CREATE INDEX runs_by_job ON runs (job);
CREATE INDEX runs_by_state ON runs (state, schedule, time);
COMMIT;
