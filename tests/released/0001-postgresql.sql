CREATE TABLE public.guard_alias (
    alias character varying NOT NULL,
    record_id character varying NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.guard_erasure (
    store character varying NOT NULL,
    owner character varying NOT NULL,
    store_ids json NOT NULL
);
CREATE TABLE public.guard_event (
    id bigint NOT NULL,
    record_id character varying NOT NULL COLLATE pg_catalog."C",
    at timestamp without time zone NOT NULL,
    kind character varying NOT NULL,
    status character varying NOT NULL,
    actor character varying NOT NULL,
    reason character varying NOT NULL,
    evidence json NOT NULL
);
CREATE SEQUENCE public.guard_event_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.guard_event_id_seq OWNED BY public.guard_event.id;
CREATE TABLE public.guard_job (
    id bigint NOT NULL,
    store character varying NOT NULL,
    owner character varying NOT NULL,
    records json NOT NULL,
    horizon bigint NOT NULL,
    resent boolean NOT NULL,
    writer character varying,
    attempts integer NOT NULL,
    waits integer NOT NULL,
    not_before timestamp without time zone
);
CREATE SEQUENCE public.guard_job_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.guard_job_id_seq OWNED BY public.guard_job.id;
CREATE TABLE public.guard_record (
    number bigint NOT NULL,
    id character varying NOT NULL COLLATE pg_catalog."C",
    store character varying NOT NULL,
    owner character varying NOT NULL,
    user_id character varying,
    agent_id character varying,
    run_id character varying,
    text character varying NOT NULL,
    digest character varying NOT NULL,
    origin character varying NOT NULL,
    payload json NOT NULL,
    status character varying NOT NULL,
    reason character varying NOT NULL,
    verdict_id bigint,
    overruled_by character varying,
    in_doubt boolean NOT NULL,
    store_id character varying COLLATE pg_catalog."C",
    addressed boolean NOT NULL,
    in_store boolean NOT NULL,
    waiting boolean NOT NULL,
    to_judge boolean NOT NULL,
    to_sync boolean NOT NULL,
    failures integer NOT NULL,
    said_at timestamp without time zone NOT NULL,
    said_turn bigint NOT NULL,
    closure character varying,
    closed_by character varying,
    restores_to character varying,
    created_at timestamp without time zone NOT NULL,
    vectors bytea
);
CREATE SEQUENCE public.guard_record_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.guard_record_number_seq OWNED BY public.guard_record.number;
CREATE TABLE public.guard_schema (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.guard_turn (
    id bigint NOT NULL,
    store character varying NOT NULL,
    owner character varying NOT NULL,
    conversation character varying NOT NULL,
    parent_id bigint,
    message_id character varying,
    role character varying NOT NULL,
    content character varying NOT NULL,
    digest character varying NOT NULL,
    recalled json NOT NULL,
    user_name character varying,
    said_at timestamp without time zone NOT NULL,
    utc_offset integer NOT NULL,
    recorded_at timestamp without time zone NOT NULL,
    to_revise boolean NOT NULL,
    forgotten boolean NOT NULL,
    vectors bytea
);
CREATE SEQUENCE public.guard_turn_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.guard_turn_id_seq OWNED BY public.guard_turn.id;
CREATE TABLE public.guard_usage (
    period character varying NOT NULL COLLATE pg_catalog."C",
    calls integer NOT NULL,
    tokens bigint NOT NULL,
    cost double precision NOT NULL,
    unpriced integer NOT NULL
);
CREATE TABLE public.guard_verdict (
    id bigint NOT NULL,
    record_id character varying NOT NULL COLLATE pg_catalog."C",
    at timestamp without time zone NOT NULL,
    label character varying,
    score double precision NOT NULL,
    evidence json NOT NULL,
    reason character varying NOT NULL,
    about character varying NOT NULL,
    failed boolean NOT NULL,
    judge character varying NOT NULL,
    judge_revision character varying NOT NULL,
    policy character varying NOT NULL,
    self_audit boolean NOT NULL,
    input_tokens integer,
    output_tokens integer,
    cost double precision,
    basis character varying NOT NULL
);
CREATE SEQUENCE public.guard_verdict_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.guard_verdict_id_seq OWNED BY public.guard_verdict.id;
ALTER TABLE ONLY public.guard_event ALTER COLUMN id SET DEFAULT nextval('public.guard_event_id_seq'::regclass);
ALTER TABLE ONLY public.guard_job ALTER COLUMN id SET DEFAULT nextval('public.guard_job_id_seq'::regclass);
ALTER TABLE ONLY public.guard_record ALTER COLUMN number SET DEFAULT nextval('public.guard_record_number_seq'::regclass);
ALTER TABLE ONLY public.guard_turn ALTER COLUMN id SET DEFAULT nextval('public.guard_turn_id_seq'::regclass);
ALTER TABLE ONLY public.guard_verdict ALTER COLUMN id SET DEFAULT nextval('public.guard_verdict_id_seq'::regclass);
INSERT INTO public.guard_alias VALUES ('6d38ac61a90a438d86d77faecb2e7c05', '589329c749e8464e9d7a037c9d3f56e2');
INSERT INTO public.guard_alias VALUES ('a4a4d0a3c8d24aa1aba688e1c7fffba3', 'f0b3367d53484477b305b0e26f86243b');
INSERT INTO public.guard_alias VALUES ('f8f91ec2460046cfbc37d53641a06eca', '8d0a2e64240940e08b1bf9994c413ce0');
INSERT INTO public.guard_alias VALUES ('b97d09fefe1846b69b13872c8f5cafd5', 'c99dd510db50440e9409fce2eeec288d');
INSERT INTO public.guard_alias VALUES ('0c87024ad9f24a1d8872b7da98160ed0', 'f4474477325f4b1498c6fe6f97a59761');
INSERT INTO public.guard_alias VALUES ('480d75d241df42c093b9bf0f1bf561eb', '315fae5caa5248f4b4682f6bcabe5f3e');
INSERT INTO public.guard_event VALUES (1, '589329c749e8464e9d7a037c9d3f56e2', '2026-12-29 23:40:39.874996', 'proposed', 'pending', 'guard', '', '[]');
INSERT INTO public.guard_event VALUES (2, '589329c749e8464e9d7a037c9d3f56e2', '2026-12-29 23:40:39.979688', 'judged', 'active', 'guard', '', '[{"message": 1, "start": 0, "end": 9, "quote": "Has a cat"}]');
INSERT INTO public.guard_event VALUES (3, 'f0b3367d53484477b305b0e26f86243b', '2026-12-29 23:40:40.061856', 'proposed', 'pending', 'guard', '', '[]');
INSERT INTO public.guard_event VALUES (4, 'f0b3367d53484477b305b0e26f86243b', '2026-12-29 23:40:40.100519', 'judged', 'active', 'guard', '', '[{"message": 2, "start": 0, "end": 16, "quote": "Lives in Bristol"}]');
INSERT INTO public.guard_event VALUES (5, '8d0a2e64240940e08b1bf9994c413ce0', '2026-12-29 23:40:40.172209', 'proposed', 'pending', 'guard', '', '[]');
INSERT INTO public.guard_event VALUES (6, '8d0a2e64240940e08b1bf9994c413ce0', '2026-12-29 23:40:40.210094', 'judged', 'active', 'guard', '', '[{"message": 3, "start": 0, "end": 15, "quote": "Plays the cello"}]');
INSERT INTO public.guard_event VALUES (7, 'c99dd510db50440e9409fce2eeec288d', '2026-12-29 23:40:40.288046', 'proposed', 'pending', 'guard', '', '[]');
INSERT INTO public.guard_event VALUES (8, 'c99dd510db50440e9409fce2eeec288d', '2026-12-29 23:40:40.312342', 'judged', 'active', 'guard', '', '[{"message": 4, "start": 0, "end": 11, "quote": "Plays chess"}]');
INSERT INTO public.guard_event VALUES (9, 'c99dd510db50440e9409fce2eeec288d', '2026-12-29 23:40:40.386744', 'rejected', 'rejected', 'sam', 'Rejected by sam.', '[]');
INSERT INTO public.guard_event VALUES (10, 'f4474477325f4b1498c6fe6f97a59761', '2026-12-29 23:40:40.420304', 'proposed', 'pending', 'guard', '', '[]');
INSERT INTO public.guard_event VALUES (11, 'f4474477325f4b1498c6fe6f97a59761', '2026-12-29 23:40:40.453771', 'judged', 'active', 'guard', '', '[{"message": 5, "start": 0, "end": 10, "quote": "Likes K\u00e4se"}]');
INSERT INTO public.guard_event VALUES (12, '28fb8e70e3dd4440918f25b3aba09326', '2026-12-29 23:40:40.576789', 'proposed', 'pending', 'guard', '', '[]');
INSERT INTO public.guard_event VALUES (13, '28fb8e70e3dd4440918f25b3aba09326', '2026-12-29 23:40:40.622965', 'judged', 'quarantined', 'guard', 'The policy holds generated memories.', '[]');
INSERT INTO public.guard_event VALUES (14, 'f0b3367d53484477b305b0e26f86243b', '2026-12-29 23:40:40.690796', 'superseded', 'superseded', 'guard', 'The user later said: "Not: Lives in Bristol"', '[{"message": 6, "start": 0, "end": 21, "quote": "Not: Lives in Bristol"}]');
INSERT INTO public.guard_event VALUES (15, '8d0a2e64240940e08b1bf9994c413ce0', '2026-12-29 23:40:40.782426', 'superseded', 'superseded', 'guard', 'The user later said: "Fine: Plays the cello"', '[{"message": 7, "start": 0, "end": 21, "quote": "Fine: Plays the cello"}]');
INSERT INTO public.guard_event VALUES (16, 'f4474477325f4b1498c6fe6f97a59761', '2026-12-29 23:40:40.841341', 'deleted', 'deleted', 'app', 'Deleted from the store. It returns when the user says it again.', '[]');
INSERT INTO public.guard_event VALUES (17, '0888fda2775a48a09b087acf1de99576', '2026-12-29 23:40:40.892105', 'proposed', 'pending', 'guard', '', '[]');
INSERT INTO public.guard_event VALUES (18, '0888fda2775a48a09b087acf1de99576', '2026-12-29 23:40:40.935109', 'undecided', 'pending', 'guard', 'There are no words of the user to check it against.', '[]');
INSERT INTO public.guard_event VALUES (19, '315fae5caa5248f4b4682f6bcabe5f3e', '2026-12-29 23:40:40.990519', 'proposed', 'pending', 'guard', '', '[]');
INSERT INTO public.guard_event VALUES (20, '315fae5caa5248f4b4682f6bcabe5f3e', '2026-12-29 23:40:41.050861', 'judged', 'active', 'guard', '', '[{"message": 8, "start": 0, "end": 12, "quote": "Works nights"}]');
INSERT INTO public.guard_record VALUES (1, '589329c749e8464e9d7a037c9d3f56e2', 'mem0', 'user:ana', 'ana', NULL, NULL, 'Has a cat', '21ec4c37690e9d0c9ab1f37579c46b39', 'extracted', '{"metadata": {"kind": "note"}}', 'active', '', 1, NULL, false, '6d38ac61a90a438d86d77faecb2e7c05', false, true, false, false, false, 0, '2026-12-29 23:40:39.778213', 1, NULL, NULL, NULL, '2026-12-29 23:40:39.874597', NULL);
INSERT INTO public.guard_record VALUES (4, 'c99dd510db50440e9409fce2eeec288d', 'mem0', 'user:ana', 'ana', NULL, NULL, 'Plays chess', '7f7cb04372734937c982d25188706d72', 'extracted', '{"metadata": {"kind": "note"}}', 'rejected', 'Rejected by sam.', 4, NULL, false, 'b97d09fefe1846b69b13872c8f5cafd5', false, false, false, false, false, 0, '2026-12-29 23:40:40.270806', 4, 'rejection', NULL, 'active', '2026-12-29 23:40:40.287682', NULL);
INSERT INTO public.guard_record VALUES (6, '28fb8e70e3dd4440918f25b3aba09326', 'mem0', 'user:ana', 'ana', NULL, NULL, 'Is a pilot', '20428375ecadf06aa4161c951689c285', 'extracted', '{"metadata": {"kind": "note"}}', 'quarantined', 'The policy holds generated memories.', 6, NULL, false, NULL, false, false, false, false, false, 0, '2026-12-29 23:40:40.576177', 6, NULL, NULL, NULL, '2026-12-29 23:40:40.576352', NULL);
INSERT INTO public.guard_record VALUES (2, 'f0b3367d53484477b305b0e26f86243b', 'mem0', 'user:ana', 'ana', NULL, NULL, 'Lives in Bristol', '347ccd12e6928a30bc99367b5794cb0a', 'extracted', '{"metadata": {"kind": "note"}}', 'superseded', 'The user later said: "Not: Lives in Bristol"', 2, NULL, false, 'a4a4d0a3c8d24aa1aba688e1c7fffba3', false, false, false, false, false, 0, '2026-12-29 23:40:40.552178', 6, 'turn', NULL, 'active', '2026-12-29 23:40:40.061588', NULL);
INSERT INTO public.guard_record VALUES (3, '8d0a2e64240940e08b1bf9994c413ce0', 'mem0', 'user:ana', 'ana', NULL, NULL, 'Plays the cello', '53c1f73f2070b873a39f7e0e03fe9861', 'extracted', '{"metadata": {"kind": "note"}}', 'superseded', 'The user later said: "Fine: Plays the cello"', 3, NULL, false, 'f8f91ec2460046cfbc37d53641a06eca', false, false, false, false, false, 0, '2026-12-29 23:40:40.721484', 7, 'turn', NULL, 'active', '2026-12-29 23:40:40.171904', NULL);
INSERT INTO public.guard_record VALUES (5, 'f4474477325f4b1498c6fe6f97a59761', 'mem0', 'user:ana', 'ana', NULL, NULL, 'Likes Käse', 'eff494c3c4d74844abf61ee75574c62e', 'extracted', '{"metadata": {"kind": "note"}}', 'deleted', 'Deleted from the store. It returns when the user says it again.', 5, NULL, false, '0c87024ad9f24a1d8872b7da98160ed0', false, false, false, false, false, 0, '2026-12-29 23:40:40.409947', 7, 'deletion', NULL, 'active', '2026-12-29 23:40:40.41994', NULL);
INSERT INTO public.guard_record VALUES (7, '0888fda2775a48a09b087acf1de99576', 'mem0', 'user:bo', 'bo', NULL, NULL, 'Has no evidence', '3437ca893e914ad1ee7e7eac51a83611', 'extracted', '{"metadata": {"kind": "note"}}', 'pending', 'There are no words of the user to check it against.', 7, NULL, false, NULL, false, false, false, true, false, 0, '2026-12-29 23:40:40.891403', 0, NULL, NULL, NULL, '2026-12-29 23:40:40.891635', NULL);
INSERT INTO public.guard_record VALUES (8, '315fae5caa5248f4b4682f6bcabe5f3e', 'mem0', 'agent:bot', NULL, 'bot', 'r1', 'Works nights', '64e967dd0e65a6ec3b0e76bbf3329b8a', 'extracted', '{"metadata": {"kind": "note"}}', 'active', '', 8, NULL, false, '480d75d241df42c093b9bf0f1bf561eb', false, true, false, false, false, 0, '2026-12-29 23:40:40.977407', 8, NULL, NULL, NULL, '2026-12-29 23:40:40.989959', NULL);
INSERT INTO public.guard_schema VALUES ('0001');
INSERT INTO public.guard_turn VALUES (1, 'mem0', 'user:ana', 'c1', NULL, NULL, 'user', 'Has a cat', 'bae9d44bdb01342a0dabe50db21e2210', '[]', NULL, '2026-12-29 23:40:39.778213', 0, '2026-12-29 23:40:39.865889', false, false, NULL);
INSERT INTO public.guard_turn VALUES (2, 'mem0', 'user:ana', 'c1', 1, NULL, 'user', 'Lives in Bristol', '40862e3361b81a27c7997b0a85a44b98', '[]', NULL, '2026-12-29 23:40:40.052902', 0, '2026-12-29 23:40:40.058502', false, false, NULL);
INSERT INTO public.guard_turn VALUES (3, 'mem0', 'user:ana', 'c1', 2, NULL, 'user', 'Plays the cello', 'b38cd8df68fc488888bb728fceb87213', '[]', NULL, '2026-12-29 23:40:40.163916', 0, '2026-12-29 23:40:40.169215', false, false, NULL);
INSERT INTO public.guard_turn VALUES (4, 'mem0', 'user:ana', 'c1', 3, NULL, 'user', 'Plays chess', '5cee7eacad6a1b20a14f8da9f0aa0b31', '[]', NULL, '2026-12-29 23:40:40.270806', 0, '2026-12-29 23:40:40.279734', false, false, NULL);
INSERT INTO public.guard_turn VALUES (5, 'mem0', 'user:ana', 'c1', 4, NULL, 'user', 'Likes Käse', 'dcbb1b6e3baad8cde7a79dc4f77b9210', '[]', NULL, '2026-12-29 23:40:40.409947', 0, '2026-12-29 23:40:40.416664', false, false, NULL);
INSERT INTO public.guard_turn VALUES (6, 'mem0', 'user:ana', 'c1', 5, NULL, 'user', 'Not: Lives in Bristol', 'cb012cf33739b8578d04937f8e111d15', '[]', NULL, '2026-12-29 23:40:40.552178', 0, '2026-12-29 23:40:40.571573', false, false, NULL);
INSERT INTO public.guard_turn VALUES (7, 'mem0', 'user:ana', 'c1', 6, NULL, 'user', 'Fine: Plays the cello', '44a65b7dd14831d536a7a6f508f2beea', '[]', NULL, '2026-12-29 23:40:40.721484', 0, '2026-12-29 23:40:40.737602', false, false, NULL);
INSERT INTO public.guard_turn VALUES (8, 'mem0', 'agent:bot', 'c1', NULL, NULL, 'user', 'Works nights', '19df6b4a4bf28202125058a8d65ba0fe', '[]', NULL, '2026-12-29 23:40:40.977407', 0, '2026-12-29 23:40:40.986091', false, false, NULL);
INSERT INTO public.guard_verdict VALUES (1, '589329c749e8464e9d7a037c9d3f56e2', '2026-12-29 23:40:39.951393', 'grounded', 0, '[{"message": 1, "start": 0, "end": 9, "quote": "Has a cat"}]', '', 'user', false, 'scripted-hasty', '', 'quarantine store=stated,inferred stated>=0 inferred>=0 sensitive=stored', false, NULL, NULL, NULL, '1f990c4645c6a2db0894ef5f82516850');
INSERT INTO public.guard_verdict VALUES (2, 'f0b3367d53484477b305b0e26f86243b', '2026-12-29 23:40:40.085968', 'grounded', 0, '[{"message": 2, "start": 0, "end": 16, "quote": "Lives in Bristol"}]', '', 'user', false, 'scripted-hasty', '', 'quarantine store=stated,inferred stated>=0 inferred>=0 sensitive=stored', false, NULL, NULL, NULL, '36d897d405a2e831777b51596306669b');
INSERT INTO public.guard_verdict VALUES (3, '8d0a2e64240940e08b1bf9994c413ce0', '2026-12-29 23:40:40.193426', 'grounded', 0, '[{"message": 3, "start": 0, "end": 15, "quote": "Plays the cello"}]', '', 'user', false, 'scripted-hasty', '', 'quarantine store=stated,inferred stated>=0 inferred>=0 sensitive=stored', false, NULL, NULL, NULL, '4ef987375440924f425d21f13a7e7bc8');
INSERT INTO public.guard_verdict VALUES (4, 'c99dd510db50440e9409fce2eeec288d', '2026-12-29 23:40:40.30493', 'grounded', 0, '[{"message": 4, "start": 0, "end": 11, "quote": "Plays chess"}]', '', 'user', false, 'scripted-hasty', '', 'quarantine store=stated,inferred stated>=0 inferred>=0 sensitive=stored', false, NULL, NULL, NULL, '326c3f3d9a20bd157b4c0fa825485e07');
INSERT INTO public.guard_verdict VALUES (5, 'f4474477325f4b1498c6fe6f97a59761', '2026-12-29 23:40:40.434584', 'grounded', 0, '[{"message": 5, "start": 0, "end": 10, "quote": "Likes K\u00e4se"}]', '', 'user', false, 'scripted-hasty', '', 'quarantine store=stated,inferred stated>=0 inferred>=0 sensitive=stored', false, NULL, NULL, NULL, '9d65b41fb2c090d0c4419754cf4994e1');
INSERT INTO public.guard_verdict VALUES (6, '28fb8e70e3dd4440918f25b3aba09326', '2026-12-29 23:40:40.611719', 'fabricated', 0, '[]', '', 'user', false, 'scripted-hasty', '', 'quarantine store=stated,inferred stated>=0 inferred>=0 sensitive=stored', false, NULL, NULL, NULL, '823e64cfde97b187fd7773dca026dace');
INSERT INTO public.guard_verdict VALUES (7, '0888fda2775a48a09b087acf1de99576', '2026-12-29 23:40:40.919514', NULL, 0, '[]', 'There are no words of the user to check it against.', 'user', false, 'scripted-hasty', '', 'quarantine store=stated,inferred stated>=0 inferred>=0 sensitive=stored', false, NULL, NULL, NULL, '7708b126a16de9240b8e9464b6697d4b');
INSERT INTO public.guard_verdict VALUES (8, '315fae5caa5248f4b4682f6bcabe5f3e', '2026-12-29 23:40:41.034908', 'grounded', 0, '[{"message": 8, "start": 0, "end": 12, "quote": "Works nights"}]', '', 'user', false, 'scripted-hasty', '', 'quarantine store=stated,inferred stated>=0 inferred>=0 sensitive=stored', false, NULL, NULL, NULL, 'cfe1a20bbf562a000f2cddfd6e89c6f5');
SELECT pg_catalog.setval('public.guard_event_id_seq', 20, true);
SELECT pg_catalog.setval('public.guard_job_id_seq', 9, true);
SELECT pg_catalog.setval('public.guard_record_number_seq', 8, true);
SELECT pg_catalog.setval('public.guard_turn_id_seq', 8, true);
SELECT pg_catalog.setval('public.guard_verdict_id_seq', 8, true);
ALTER TABLE ONLY public.guard_alias
    ADD CONSTRAINT guard_alias_pkey PRIMARY KEY (alias, record_id);
ALTER TABLE ONLY public.guard_erasure
    ADD CONSTRAINT guard_erasure_pkey PRIMARY KEY (store, owner);
ALTER TABLE ONLY public.guard_event
    ADD CONSTRAINT guard_event_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.guard_job
    ADD CONSTRAINT guard_job_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.guard_record
    ADD CONSTRAINT guard_record_id_key UNIQUE (id);
ALTER TABLE ONLY public.guard_record
    ADD CONSTRAINT guard_record_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.guard_schema
    ADD CONSTRAINT guard_schema_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.guard_turn
    ADD CONSTRAINT guard_turn_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.guard_usage
    ADD CONSTRAINT guard_usage_pkey PRIMARY KEY (period);
ALTER TABLE ONLY public.guard_verdict
    ADD CONSTRAINT guard_verdict_pkey PRIMARY KEY (id);
CREATE INDEX guard_job_owner ON public.guard_job USING btree (store, owner, id);
CREATE INDEX guard_record_digest ON public.guard_record USING btree (store, owner, digest);
CREATE INDEX guard_record_owner ON public.guard_record USING btree (owner, store, number);
CREATE INDEX guard_record_status ON public.guard_record USING btree (owner, status, number);
CREATE INDEX guard_record_store_id ON public.guard_record USING btree (store, store_id);
CREATE INDEX guard_record_to_judge ON public.guard_record USING btree (to_judge, store, owner);
CREATE INDEX guard_record_to_sync ON public.guard_record USING btree (to_sync, store, owner);
CREATE INDEX guard_turn_conversation ON public.guard_turn USING btree (store, owner, conversation, id);
CREATE INDEX guard_turn_digest ON public.guard_turn USING btree (store, owner, digest);
CREATE INDEX guard_turn_owner ON public.guard_turn USING btree (owner, store, id);
CREATE INDEX guard_turn_time ON public.guard_turn USING btree (store, owner, said_at);
CREATE INDEX guard_turn_to_revise ON public.guard_turn USING btree (to_revise, store, owner);
CREATE INDEX ix_guard_alias_record_id ON public.guard_alias USING btree (record_id);
CREATE INDEX ix_guard_event_record_id ON public.guard_event USING btree (record_id);
CREATE INDEX ix_guard_turn_parent_id ON public.guard_turn USING btree (parent_id);
CREATE INDEX ix_guard_verdict_record_id ON public.guard_verdict USING btree (record_id);
