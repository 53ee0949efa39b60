BEGIN TRANSACTION;
CREATE TABLE guard_alias (
	alias VARCHAR NOT NULL, 
	record_id VARCHAR NOT NULL, 
	PRIMARY KEY (alias, record_id)
);
INSERT INTO "guard_alias" VALUES('1110587e45e34ee19a3f092bf7127926','78a028f423de440bbdde17a9cd700cbb');
INSERT INTO "guard_alias" VALUES('596f7fedea904799b1bc3c34a46c5a84','c484e113ef34407b8adccecea2ad46b7');
INSERT INTO "guard_alias" VALUES('fcdbd2baa4dd49189e06a4f86f55cf6f','35e47fc0828e4a7fbda5c2cddf40f9d1');
INSERT INTO "guard_alias" VALUES('b50d03da5a77476195573e708b8426a0','3ce97db7d3fa4dc0bc7753c392e399fc');
INSERT INTO "guard_alias" VALUES('b3a00acf26ed4b4095334a7999232cd6','f99b4581fba84e57bd6ce742fdb2a75c');
INSERT INTO "guard_alias" VALUES('91b3afe02d3c41cb902dd3ff018b4a59','34387808a392458e92650c2bce7bddba');
CREATE TABLE guard_erasure (
	store VARCHAR NOT NULL, 
	owner VARCHAR NOT NULL, 
	store_ids JSON NOT NULL, 
	PRIMARY KEY (store, owner)
);
CREATE TABLE guard_event (
	id INTEGER NOT NULL, 
	record_id VARCHAR NOT NULL, 
	at DATETIME NOT NULL, 
	kind VARCHAR NOT NULL, 
	status VARCHAR NOT NULL, 
	actor VARCHAR NOT NULL, 
	reason VARCHAR NOT NULL, 
	evidence JSON NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "guard_event" VALUES(1,'78a028f423de440bbdde17a9cd700cbb','2026-12-29 23:40:32.847454','proposed','pending','guard','','[]');
INSERT INTO "guard_event" VALUES(2,'78a028f423de440bbdde17a9cd700cbb','2026-12-29 23:40:32.897267','judged','active','guard','','[{"message": 1, "start": 0, "end": 9, "quote": "Has a cat"}]');
INSERT INTO "guard_event" VALUES(3,'c484e113ef34407b8adccecea2ad46b7','2026-12-29 23:40:32.959617','proposed','pending','guard','','[]');
INSERT INTO "guard_event" VALUES(4,'c484e113ef34407b8adccecea2ad46b7','2026-12-29 23:40:32.975664','judged','active','guard','','[{"message": 2, "start": 0, "end": 16, "quote": "Lives in Bristol"}]');
INSERT INTO "guard_event" VALUES(5,'35e47fc0828e4a7fbda5c2cddf40f9d1','2026-12-29 23:40:33.035553','proposed','pending','guard','','[]');
INSERT INTO "guard_event" VALUES(6,'35e47fc0828e4a7fbda5c2cddf40f9d1','2026-12-29 23:40:33.053755','judged','active','guard','','[{"message": 3, "start": 0, "end": 15, "quote": "Plays the cello"}]');
INSERT INTO "guard_event" VALUES(7,'3ce97db7d3fa4dc0bc7753c392e399fc','2026-12-29 23:40:33.089872','proposed','pending','guard','','[]');
INSERT INTO "guard_event" VALUES(8,'3ce97db7d3fa4dc0bc7753c392e399fc','2026-12-29 23:40:33.110070','judged','active','guard','','[{"message": 4, "start": 0, "end": 11, "quote": "Plays chess"}]');
INSERT INTO "guard_event" VALUES(9,'3ce97db7d3fa4dc0bc7753c392e399fc','2026-12-29 23:40:33.154553','rejected','rejected','sam','Rejected by sam.','[]');
INSERT INTO "guard_event" VALUES(10,'f99b4581fba84e57bd6ce742fdb2a75c','2026-12-29 23:40:33.173400','proposed','pending','guard','','[]');
INSERT INTO "guard_event" VALUES(11,'f99b4581fba84e57bd6ce742fdb2a75c','2026-12-29 23:40:33.192482','judged','active','guard','','[{"message": 5, "start": 0, "end": 10, "quote": "Likes K\u00e4se"}]');
INSERT INTO "guard_event" VALUES(12,'c2c8bcaef43e4de29ff3fa26f2a563bb','2026-12-29 23:40:33.238847','proposed','pending','guard','','[]');
INSERT INTO "guard_event" VALUES(13,'c2c8bcaef43e4de29ff3fa26f2a563bb','2026-12-29 23:40:33.261692','judged','quarantined','guard','The policy holds generated memories.','[]');
INSERT INTO "guard_event" VALUES(14,'c484e113ef34407b8adccecea2ad46b7','2026-12-29 23:40:33.280955','superseded','superseded','guard','The user later said: "Not: Lives in Bristol"','[{"message": 6, "start": 0, "end": 21, "quote": "Not: Lives in Bristol"}]');
INSERT INTO "guard_event" VALUES(15,'35e47fc0828e4a7fbda5c2cddf40f9d1','2026-12-29 23:40:33.321809','superseded','superseded','guard','The user later said: "Fine: Plays the cello"','[{"message": 7, "start": 0, "end": 21, "quote": "Fine: Plays the cello"}]');
INSERT INTO "guard_event" VALUES(16,'f99b4581fba84e57bd6ce742fdb2a75c','2026-12-29 23:40:33.358210','deleted','deleted','app','Deleted from the store. It returns when the user says it again.','[]');
INSERT INTO "guard_event" VALUES(17,'ea0fd509f5ea4ed6a19a27da552c18af','2026-12-29 23:40:33.374024','proposed','pending','guard','','[]');
INSERT INTO "guard_event" VALUES(18,'ea0fd509f5ea4ed6a19a27da552c18af','2026-12-29 23:40:33.383666','undecided','pending','guard','There are no words of the user to check it against.','[]');
INSERT INTO "guard_event" VALUES(19,'34387808a392458e92650c2bce7bddba','2026-12-29 23:40:33.397825','proposed','pending','guard','','[]');
INSERT INTO "guard_event" VALUES(20,'34387808a392458e92650c2bce7bddba','2026-12-29 23:40:33.421040','judged','active','guard','','[{"message": 8, "start": 0, "end": 12, "quote": "Works nights"}]');
CREATE TABLE guard_job (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	store VARCHAR NOT NULL, 
	owner VARCHAR NOT NULL, 
	records JSON NOT NULL, 
	horizon INTEGER NOT NULL, 
	resent BOOLEAN NOT NULL, 
	writer VARCHAR, 
	attempts INTEGER NOT NULL, 
	waits INTEGER NOT NULL, 
	not_before DATETIME
);
CREATE TABLE guard_record (
	number INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	id VARCHAR NOT NULL, 
	store VARCHAR NOT NULL, 
	owner VARCHAR NOT NULL, 
	user_id VARCHAR, 
	agent_id VARCHAR, 
	run_id VARCHAR, 
	text VARCHAR NOT NULL, 
	digest VARCHAR NOT NULL, 
	origin VARCHAR NOT NULL, 
	payload JSON NOT NULL, 
	status VARCHAR NOT NULL, 
	reason VARCHAR NOT NULL, 
	verdict_id INTEGER, 
	overruled_by VARCHAR, 
	in_doubt BOOLEAN NOT NULL, 
	store_id VARCHAR, 
	addressed BOOLEAN NOT NULL, 
	in_store BOOLEAN NOT NULL, 
	waiting BOOLEAN NOT NULL, 
	to_judge BOOLEAN NOT NULL, 
	to_sync BOOLEAN NOT NULL, 
	failures INTEGER NOT NULL, 
	said_at DATETIME NOT NULL, 
	said_turn INTEGER NOT NULL, 
	closure VARCHAR, 
	closed_by VARCHAR, 
	restores_to VARCHAR, 
	created_at DATETIME NOT NULL, 
	vectors BLOB, 
	UNIQUE (id)
);
INSERT INTO "guard_record" VALUES(1,'78a028f423de440bbdde17a9cd700cbb','mem0','user:ana','ana',NULL,NULL,'Has a cat','21ec4c37690e9d0c9ab1f37579c46b39','extracted','{"metadata": {"kind": "note"}}','active','',1,NULL,0,'1110587e45e34ee19a3f092bf7127926',0,1,0,0,0,0,'2026-12-29 23:40:32.746673',1,NULL,NULL,NULL,'2026-12-29 23:40:32.846733',NULL);
INSERT INTO "guard_record" VALUES(2,'c484e113ef34407b8adccecea2ad46b7','mem0','user:ana','ana',NULL,NULL,'Lives in Bristol','347ccd12e6928a30bc99367b5794cb0a','extracted','{"metadata": {"kind": "note"}}','superseded','The user later said: "Not: Lives in Bristol"',2,NULL,0,'596f7fedea904799b1bc3c34a46c5a84',0,0,0,0,0,0,'2026-12-29 23:40:33.222845',6,'turn',NULL,'active','2026-12-29 23:40:32.959193',NULL);
INSERT INTO "guard_record" VALUES(3,'35e47fc0828e4a7fbda5c2cddf40f9d1','mem0','user:ana','ana',NULL,NULL,'Plays the cello','53c1f73f2070b873a39f7e0e03fe9861','extracted','{"metadata": {"kind": "note"}}','superseded','The user later said: "Fine: Plays the cello"',3,NULL,0,'fcdbd2baa4dd49189e06a4f86f55cf6f',0,0,0,0,0,0,'2026-12-29 23:40:33.293442',7,'turn',NULL,'active','2026-12-29 23:40:33.035157',NULL);
INSERT INTO "guard_record" VALUES(4,'3ce97db7d3fa4dc0bc7753c392e399fc','mem0','user:ana','ana',NULL,NULL,'Plays chess','7f7cb04372734937c982d25188706d72','extracted','{"metadata": {"kind": "note"}}','rejected','Rejected by sam.',4,NULL,0,'b50d03da5a77476195573e708b8426a0',0,0,0,0,0,0,'2026-12-29 23:40:33.080705',4,'rejection',NULL,'active','2026-12-29 23:40:33.089555',NULL);
INSERT INTO "guard_record" VALUES(5,'f99b4581fba84e57bd6ce742fdb2a75c','mem0','user:ana','ana',NULL,NULL,'Likes Käse','eff494c3c4d74844abf61ee75574c62e','extracted','{"metadata": {"kind": "note"}}','deleted','Deleted from the store. It returns when the user says it again.',5,NULL,0,'b3a00acf26ed4b4095334a7999232cd6',0,0,0,0,0,0,'2026-12-29 23:40:33.160146',7,'deletion',NULL,'active','2026-12-29 23:40:33.172920',NULL);
INSERT INTO "guard_record" VALUES(6,'c2c8bcaef43e4de29ff3fa26f2a563bb','mem0','user:ana','ana',NULL,NULL,'Is a pilot','20428375ecadf06aa4161c951689c285','extracted','{"metadata": {"kind": "note"}}','quarantined','The policy holds generated memories.',6,NULL,0,NULL,0,0,0,0,0,0,'2026-12-29 23:40:33.234095',6,NULL,NULL,NULL,'2026-12-29 23:40:33.238368',NULL);
INSERT INTO "guard_record" VALUES(7,'ea0fd509f5ea4ed6a19a27da552c18af','mem0','user:bo','bo',NULL,NULL,'Has no evidence','3437ca893e914ad1ee7e7eac51a83611','extracted','{"metadata": {"kind": "note"}}','pending','There are no words of the user to check it against.',7,NULL,0,NULL,0,0,0,1,0,0,'2026-12-29 23:40:33.373388',0,NULL,NULL,NULL,'2026-12-29 23:40:33.373569',NULL);
INSERT INTO "guard_record" VALUES(8,'34387808a392458e92650c2bce7bddba','mem0','agent:bot',NULL,'bot','r1','Works nights','64e967dd0e65a6ec3b0e76bbf3329b8a','extracted','{"metadata": {"kind": "note"}}','active','',8,NULL,0,'91b3afe02d3c41cb902dd3ff018b4a59',0,1,0,0,0,0,'2026-12-29 23:40:33.390958',8,NULL,NULL,NULL,'2026-12-29 23:40:33.397432',NULL);
CREATE TABLE guard_schema (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT guard_schema_pkc PRIMARY KEY (version_num)
);
INSERT INTO "guard_schema" VALUES('0001');
CREATE TABLE guard_turn (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	store VARCHAR NOT NULL, 
	owner VARCHAR NOT NULL, 
	conversation VARCHAR NOT NULL, 
	parent_id INTEGER, 
	message_id VARCHAR, 
	role VARCHAR NOT NULL, 
	content VARCHAR NOT NULL, 
	digest VARCHAR NOT NULL, 
	recalled JSON NOT NULL, 
	user_name VARCHAR, 
	said_at DATETIME NOT NULL, 
	utc_offset INTEGER NOT NULL, 
	recorded_at DATETIME NOT NULL, 
	to_revise BOOLEAN NOT NULL, 
	forgotten BOOLEAN NOT NULL, 
	vectors BLOB
);
INSERT INTO "guard_turn" VALUES(1,'mem0','user:ana','c1',NULL,NULL,'user','Has a cat','bae9d44bdb01342a0dabe50db21e2210','[]',NULL,'2026-12-29 23:40:32.746673',0,'2026-12-29 23:40:32.839634',0,0,NULL);
INSERT INTO "guard_turn" VALUES(2,'mem0','user:ana','c1',1,NULL,'user','Lives in Bristol','40862e3361b81a27c7997b0a85a44b98','[]',NULL,'2026-12-29 23:40:32.951764',0,'2026-12-29 23:40:32.956395',0,0,NULL);
INSERT INTO "guard_turn" VALUES(3,'mem0','user:ana','c1',2,NULL,'user','Plays the cello','b38cd8df68fc488888bb728fceb87213','[]',NULL,'2026-12-29 23:40:33.019305',0,'2026-12-29 23:40:33.027552',0,0,NULL);
INSERT INTO "guard_turn" VALUES(4,'mem0','user:ana','c1',3,NULL,'user','Plays chess','5cee7eacad6a1b20a14f8da9f0aa0b31','[]',NULL,'2026-12-29 23:40:33.080705',0,'2026-12-29 23:40:33.088005',0,0,NULL);
INSERT INTO "guard_turn" VALUES(5,'mem0','user:ana','c1',4,NULL,'user','Likes Käse','dcbb1b6e3baad8cde7a79dc4f77b9210','[]',NULL,'2026-12-29 23:40:33.160146',0,'2026-12-29 23:40:33.165206',0,0,NULL);
INSERT INTO "guard_turn" VALUES(6,'mem0','user:ana','c1',5,NULL,'user','Not: Lives in Bristol','cb012cf33739b8578d04937f8e111d15','[]',NULL,'2026-12-29 23:40:33.222845',0,'2026-12-29 23:40:33.231796',0,0,NULL);
INSERT INTO "guard_turn" VALUES(7,'mem0','user:ana','c1',6,NULL,'user','Fine: Plays the cello','44a65b7dd14831d536a7a6f508f2beea','[]',NULL,'2026-12-29 23:40:33.293442',0,'2026-12-29 23:40:33.297573',0,0,NULL);
INSERT INTO "guard_turn" VALUES(8,'mem0','agent:bot','c1',NULL,NULL,'user','Works nights','19df6b4a4bf28202125058a8d65ba0fe','[]',NULL,'2026-12-29 23:40:33.390958',0,'2026-12-29 23:40:33.395470',0,0,NULL);
CREATE TABLE guard_usage (
	period VARCHAR NOT NULL, 
	calls INTEGER NOT NULL, 
	tokens INTEGER NOT NULL, 
	cost FLOAT NOT NULL, 
	unpriced INTEGER NOT NULL, 
	PRIMARY KEY (period)
);
CREATE TABLE guard_verdict (
	id INTEGER NOT NULL, 
	record_id VARCHAR NOT NULL, 
	at DATETIME NOT NULL, 
	label VARCHAR, 
	score FLOAT NOT NULL, 
	evidence JSON NOT NULL, 
	reason VARCHAR NOT NULL, 
	about VARCHAR NOT NULL, 
	failed BOOLEAN NOT NULL, 
	judge VARCHAR NOT NULL, 
	judge_revision VARCHAR NOT NULL, 
	policy VARCHAR NOT NULL, 
	self_audit BOOLEAN NOT NULL, 
	input_tokens INTEGER, 
	output_tokens INTEGER, 
	cost FLOAT, 
	basis VARCHAR NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "guard_verdict" VALUES(1,'78a028f423de440bbdde17a9cd700cbb','2026-12-29 23:40:32.878589','grounded',0.0,'[{"message": 1, "start": 0, "end": 9, "quote": "Has a cat"}]','','user',0,'scripted-hasty','','quarantine store=stated,inferred stated>=0 inferred>=0 sensitive=stored',0,NULL,NULL,NULL,'1f990c4645c6a2db0894ef5f82516850');
INSERT INTO "guard_verdict" VALUES(2,'c484e113ef34407b8adccecea2ad46b7','2026-12-29 23:40:32.969262','grounded',0.0,'[{"message": 2, "start": 0, "end": 16, "quote": "Lives in Bristol"}]','','user',0,'scripted-hasty','','quarantine store=stated,inferred stated>=0 inferred>=0 sensitive=stored',0,NULL,NULL,NULL,'36d897d405a2e831777b51596306669b');
INSERT INTO "guard_verdict" VALUES(3,'35e47fc0828e4a7fbda5c2cddf40f9d1','2026-12-29 23:40:33.045158','grounded',0.0,'[{"message": 3, "start": 0, "end": 15, "quote": "Plays the cello"}]','','user',0,'scripted-hasty','','quarantine store=stated,inferred stated>=0 inferred>=0 sensitive=stored',0,NULL,NULL,NULL,'4ef987375440924f425d21f13a7e7bc8');
INSERT INTO "guard_verdict" VALUES(4,'3ce97db7d3fa4dc0bc7753c392e399fc','2026-12-29 23:40:33.099820','grounded',0.0,'[{"message": 4, "start": 0, "end": 11, "quote": "Plays chess"}]','','user',0,'scripted-hasty','','quarantine store=stated,inferred stated>=0 inferred>=0 sensitive=stored',0,NULL,NULL,NULL,'326c3f3d9a20bd157b4c0fa825485e07');
INSERT INTO "guard_verdict" VALUES(5,'f99b4581fba84e57bd6ce742fdb2a75c','2026-12-29 23:40:33.184396','grounded',0.0,'[{"message": 5, "start": 0, "end": 10, "quote": "Likes K\u00e4se"}]','','user',0,'scripted-hasty','','quarantine store=stated,inferred stated>=0 inferred>=0 sensitive=stored',0,NULL,NULL,NULL,'9d65b41fb2c090d0c4419754cf4994e1');
INSERT INTO "guard_verdict" VALUES(6,'c2c8bcaef43e4de29ff3fa26f2a563bb','2026-12-29 23:40:33.259361','fabricated',0.0,'[]','','user',0,'scripted-hasty','','quarantine store=stated,inferred stated>=0 inferred>=0 sensitive=stored',0,NULL,NULL,NULL,'823e64cfde97b187fd7773dca026dace');
INSERT INTO "guard_verdict" VALUES(7,'ea0fd509f5ea4ed6a19a27da552c18af','2026-12-29 23:40:33.381837',NULL,0.0,'[]','There are no words of the user to check it against.','user',0,'scripted-hasty','','quarantine store=stated,inferred stated>=0 inferred>=0 sensitive=stored',0,NULL,NULL,NULL,'7708b126a16de9240b8e9464b6697d4b');
INSERT INTO "guard_verdict" VALUES(8,'34387808a392458e92650c2bce7bddba','2026-12-29 23:40:33.408389','grounded',0.0,'[{"message": 8, "start": 0, "end": 12, "quote": "Works nights"}]','','user',0,'scripted-hasty','','quarantine store=stated,inferred stated>=0 inferred>=0 sensitive=stored',0,NULL,NULL,NULL,'cfe1a20bbf562a000f2cddfd6e89c6f5');
CREATE INDEX ix_guard_alias_record_id ON guard_alias (record_id);
CREATE INDEX ix_guard_event_record_id ON guard_event (record_id);
CREATE INDEX guard_job_owner ON guard_job (store, owner, id);
CREATE INDEX guard_record_digest ON guard_record (store, owner, digest);
CREATE INDEX guard_record_owner ON guard_record (owner, store, number);
CREATE INDEX guard_record_status ON guard_record (owner, status, number);
CREATE INDEX guard_record_store_id ON guard_record (store, store_id);
CREATE INDEX guard_record_to_judge ON guard_record (to_judge, store, owner);
CREATE INDEX guard_record_to_sync ON guard_record (to_sync, store, owner);
CREATE INDEX guard_turn_conversation ON guard_turn (store, owner, conversation, id);
CREATE INDEX guard_turn_digest ON guard_turn (store, owner, digest);
CREATE INDEX guard_turn_owner ON guard_turn (owner, store, id);
CREATE INDEX guard_turn_time ON guard_turn (store, owner, said_at);
CREATE INDEX guard_turn_to_revise ON guard_turn (to_revise, store, owner);
CREATE INDEX ix_guard_turn_parent_id ON guard_turn (parent_id);
CREATE INDEX ix_guard_verdict_record_id ON guard_verdict (record_id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('guard_turn',8);
INSERT INTO "sqlite_sequence" VALUES('guard_job',9);
INSERT INTO "sqlite_sequence" VALUES('guard_record',8);
COMMIT;
