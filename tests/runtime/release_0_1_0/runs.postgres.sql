--
-- PostgreSQL database dump
--

\restrict dpOgS2DlCRikoIZl6mmTOyuatu7eEvqAnzqhAZ8lPFcjBGdTDQveui7s3GHRSae

-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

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

--
-- Name: statebound_append_only(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.statebound_append_only() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN RAISE EXCEPTION USING MESSAGE = TG_TABLE_NAME || ' is append-only'; END $$;


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: statebound_effects; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.statebound_effects (
    run_id text NOT NULL,
    id text NOT NULL,
    name text NOT NULL,
    args text NOT NULL,
    spec text NOT NULL,
    seq bigint NOT NULL,
    phase text NOT NULL,
    attempts integer NOT NULL,
    since double precision NOT NULL,
    note text
);


--
-- Name: statebound_evidence; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.statebound_evidence (
    run_id text NOT NULL,
    place bigint NOT NULL,
    seq bigint NOT NULL,
    at double precision NOT NULL,
    kind text NOT NULL,
    key text,
    detail text NOT NULL
);


--
-- Name: statebound_journal; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.statebound_journal (
    run_id text NOT NULL,
    seq bigint NOT NULL,
    at double precision NOT NULL,
    event text NOT NULL,
    args text NOT NULL,
    sender text NOT NULL,
    actor text,
    key text,
    spec text NOT NULL,
    status text NOT NULL,
    effects text NOT NULL
);


--
-- Name: statebound_logs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.statebound_logs (
    run_id text NOT NULL,
    field text NOT NULL,
    place bigint NOT NULL,
    entry text NOT NULL
);


--
-- Name: statebound_runs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.statebound_runs (
    run_id text NOT NULL,
    machine text NOT NULL,
    seq bigint NOT NULL,
    spec text NOT NULL,
    status text NOT NULL,
    kind text NOT NULL,
    entered bigint NOT NULL,
    news bigint NOT NULL,
    updated_at double precision NOT NULL,
    timers text NOT NULL,
    wake_at double precision,
    worker text,
    lease_until double precision NOT NULL,
    decided bigint NOT NULL,
    not_before double precision NOT NULL,
    failures integer NOT NULL,
    refusal text,
    stalled text,
    state text NOT NULL
);


--
-- Name: statebound_schema; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.statebound_schema (
    version integer NOT NULL
);


--
-- Data for Name: statebound_effects; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.statebound_effects (run_id, id, name, args, spec, seq, phase, attempts, since, note) FROM stdin;
not-upgraded	not-upgraded:2:0	charge_card	{}	6a6304a1c959ae61	2	pending	0	1790000000	\N
open-ticket	open-ticket:1:0	charge_card	{}	a1972392db78624f	1	pending	0	1790000060	\N
parked	parked:1:0	notify	{"question":"Ship after 0 charges?"}	a1972392db78624f	1	pending	0	1790000060	\N
in-doubt	in-doubt:1:0	notify	{"question":"Ship after 0 charges?"}	a1972392db78624f	1	in_doubt	1	1790000060	its handler raised ZeroDivisionError('division by zero')
agent-busy	agent-busy:2:0	ask_model	{"tokens":500,"cost":5}	f715ba115db98942	2	pending	0	1790000060	\N
agent-busy	agent-busy:3:0	write	{"call":"pay"}	f715ba115db98942	3	pending	0	1790000060	\N
agent-cancelled	agent-cancelled:2:0	ask_model	{"tokens":500,"cost":5}	f715ba115db98942	2	pending	0	1790000060	\N
agent-cancelled	agent-cancelled:3:0	write	{"call":"pay"}	f715ba115db98942	3	pending	0	1790000060	\N
agent-out-of-time	agent-out-of-time:2:0	ask_model	{"tokens":500,"cost":5}	f715ba115db98942	2	pending	0	1790000060	\N
agent-out-of-time	agent-out-of-time:3:0	write	{"call":"pay"}	f715ba115db98942	3	pending	0	1790000060	\N
agent-parked	agent-parked:2:0	ask_human	{"state":null,"blocked":"May I?","alternatives":"May I?","risk":"May I?","cost":"May I?","action":"May I?"}	f715ba115db98942	2	pending	0	1790000060	\N
\.


--
-- Data for Name: statebound_evidence; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.statebound_evidence (run_id, place, seq, at, kind, key, detail) FROM stdin;
upgraded	1	1	1790000060	upgraded	\N	{"to":"a1972392db78624f","state":{"format":1,"machine":"order","spec":"6a6304a1c959ae61","run_id":"upgraded","seq":1,"status":"open","reason":"none","params":{"customer":"Zo\\u00eb \\u0000 %s ?"},"fields":{"count":0,"notes":["first"],"scratch":"first"},"budgets":{"cents":{"used":0,"held":0,"overrun":0,"denied":false}},"open":[],"effects":[]}}
late-result	1	2	1790000060	late	late-1	{"event":"paid","args":{"ticket":"late-result:1:0","receipt":{"id":1000000000000000000000000000000}},"by":"world","actor":null,"refused":"unknown_ticket"}
in-doubt	1	1	1790000060	in_doubt	\N	{"effect":"in-doubt:1:0","attempt":1,"why":"its handler raised ZeroDivisionError('division by zero')"}
\.


--
-- Data for Name: statebound_journal; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.statebound_journal (run_id, seq, at, event, args, sender, actor, key, spec, status, effects) FROM stdin;
upgraded	0	1790000000		{"customer":"Zo\\u00eb \\u0000 %s ?"}		\N	\N	6a6304a1c959ae61	open	[]
upgraded	1	1790000000	note	{"text":"first"}	world	\N	note-1	6a6304a1c959ae61	open	[]
not-upgraded	0	1790000000		{"customer":"Zo\\u00eb \\u0000 %s ?"}		\N	\N	6a6304a1c959ae61	open	[]
not-upgraded	1	1790000000	note	{"text":"first"}	world	\N	note-1	6a6304a1c959ae61	open	[]
ended	0	1790000000		{"customer":"Zo\\u00eb \\u0000 %s ?"}		\N	\N	6a6304a1c959ae61	open	[]
ended	1	1790000000	note	{"text":"first"}	world	\N	note-1	6a6304a1c959ae61	open	[]
ended	2	1790000000	ship	{}	loop	\N	\N	6a6304a1c959ae61	shipped	[]
not-upgraded	2	1790000000	pay	{}	loop	\N	\N	6a6304a1c959ae61	open	[{"id":"not-upgraded:2:0","name":"charge_card","args":{}}]
upgraded	2	1790000060	note	{"text":"second"}	world	\N	\N	a1972392db78624f	open	[]
open-ticket	0	1790000060		{"customer":""}		\N	\N	a1972392db78624f	open	[]
late-result	0	1790000060		{"customer":""}		\N	\N	a1972392db78624f	open	[]
in-doubt	0	1790000060		{"customer":""}		\N	\N	a1972392db78624f	open	[]
parked	0	1790000060		{"customer":""}		\N	\N	a1972392db78624f	open	[]
stalled	0	1790000060		{"customer":""}		\N	\N	a1972392db78624f	open	[]
open-ticket	1	1790000060	pay	{}	loop	\N	pay-1	a1972392db78624f	open	[{"id":"open-ticket:1:0","name":"charge_card","args":{}}]
late-result	1	1790000060	pay	{}	loop	\N	\N	a1972392db78624f	open	[{"id":"late-result:1:0","name":"charge_card","args":{}}]
late-result	2	1790000060	time_out	{"ticket":"late-result:1:0"}	loop	\N	\N	a1972392db78624f	open	[]
in-doubt	1	1790000060	hold	{}	loop	\N	\N	a1972392db78624f	held	[{"id":"in-doubt:1:0","name":"notify","args":{"question":"Ship after 0 charges?"}}]
parked	1	1790000060	hold	{}	loop	\N	\N	a1972392db78624f	held	[{"id":"parked:1:0","name":"notify","args":{"question":"Ship after 0 charges?"}}]
agent-busy	0	1790000060		{"task":"","version":"","objective":"","constraints":{"tools":["git"]},"price_version":"","max_steps":200,"max_ms":1000,"max_tokens":200000,"max_cost":5000000,"max_writes":20,"max_parallel":4,"max_stall":10}		\N	\N	f715ba115db98942	running	[]
agent-busy	1	1790000060	artifact_saved	{"artifact":"xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"}	world	\N	\N	f715ba115db98942	running	[]
agent-busy	2	1790000060	think	{"tokens":500,"cost":5}	loop	\N	\N	f715ba115db98942	running	[{"id":"agent-busy:2:0","name":"ask_model","args":{"tokens":500,"cost":5}}]
agent-busy	3	1790000060	start_write	{"call":"pay"}	loop	\N	\N	f715ba115db98942	running	[{"id":"agent-busy:3:0","name":"write","args":{"call":"pay"}}]
agent-parked	0	1790000060		{"task":"","version":"","objective":"","constraints":{"tools":["git"]},"price_version":"","max_steps":200,"max_ms":1000,"max_tokens":200000,"max_cost":5000000,"max_writes":20,"max_parallel":4,"max_stall":10}		\N	\N	f715ba115db98942	running	[]
agent-parked	1	1790000060	artifact_saved	{"artifact":"xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"}	world	\N	\N	f715ba115db98942	running	[]
agent-cancelled	0	1790000060		{"task":"","version":"","objective":"","constraints":{"tools":["git"]},"price_version":"","max_steps":200,"max_ms":1000,"max_tokens":200000,"max_cost":5000000,"max_writes":20,"max_parallel":4,"max_stall":10}		\N	\N	f715ba115db98942	running	[]
agent-cancelled	1	1790000060	artifact_saved	{"artifact":"xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"}	world	\N	\N	f715ba115db98942	running	[]
agent-cancelled	2	1790000060	think	{"tokens":500,"cost":5}	loop	\N	\N	f715ba115db98942	running	[{"id":"agent-cancelled:2:0","name":"ask_model","args":{"tokens":500,"cost":5}}]
agent-cancelled	3	1790000060	start_write	{"call":"pay"}	loop	\N	\N	f715ba115db98942	running	[{"id":"agent-cancelled:3:0","name":"write","args":{"call":"pay"}}]
agent-out-of-time	0	1790000060		{"task":"","version":"","objective":"","constraints":{"tools":["git"]},"price_version":"","max_steps":200,"max_ms":1000,"max_tokens":200000,"max_cost":5000000,"max_writes":20,"max_parallel":4,"max_stall":10}		\N	\N	f715ba115db98942	running	[]
agent-out-of-time	1	1790000060	artifact_saved	{"artifact":"xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"}	world	\N	\N	f715ba115db98942	running	[]
agent-out-of-time	2	1790000060	think	{"tokens":500,"cost":5}	loop	\N	\N	f715ba115db98942	running	[{"id":"agent-out-of-time:2:0","name":"ask_model","args":{"tokens":500,"cost":5}}]
agent-out-of-time	3	1790000060	start_write	{"call":"pay"}	loop	\N	\N	f715ba115db98942	running	[{"id":"agent-out-of-time:3:0","name":"write","args":{"call":"pay"}}]
agent-parked	2	1790000060	escalate	{"blocked":"May I?","alternatives":"May I?","risk":"May I?","cost":"May I?","action":"May I?"}	loop	\N	\N	f715ba115db98942	needs_human	[{"id":"agent-parked:2:0","name":"ask_human","args":{"state":null,"blocked":"May I?","alternatives":"May I?","risk":"May I?","cost":"May I?","action":"May I?"}}]
agent-cancelled	4	1790000060	cancel	{}	human	operator	\N	f715ba115db98942	running	[]
agent-out-of-time	4	1790000060	tick	{"elapsed_ms":1500}	world	\N	\N	f715ba115db98942	running	[]
\.


--
-- Data for Name: statebound_logs; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.statebound_logs (run_id, field, place, entry) FROM stdin;
not-upgraded	notes	0	"first"
ended	notes	0	"first"
upgraded	remarks	0	"first"
upgraded	remarks	1	"second"
agent-busy	artifacts	0	"xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"
agent-parked	artifacts	0	"xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"
agent-cancelled	artifacts	0	"xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"
agent-out-of-time	artifacts	0	"xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"
\.


--
-- Data for Name: statebound_runs; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.statebound_runs (run_id, machine, seq, spec, status, kind, entered, news, updated_at, timers, wake_at, worker, lease_until, decided, not_before, failures, refusal, stalled, state) FROM stdin;
late-result	order	2	a1972392db78624f	open	active	0	2	1790000060	[{"overdue":1790000060.0},{},{}]	1790000060	\N	0	-1	0	0	\N	\N	{"format":1,"machine":"order","spec":"a1972392db78624f","run_id":"late-result","seq":2,"status":"open","reason":"none","params":{"customer":""},"fields":{"count":1,"remarks":[]},"budgets":{"cents":{"used":100,"held":0,"overrun":0,"denied":false}},"open":[],"effects":[],"logs":{"remarks":0}}
stalled	order	0	a1972392db78624f	open	active	0	0	1790000060	[{"overdue":1790000060.0},{},{}]	1790604860	\N	1790000090	-1	0	1	\N	decide failed 1 times in a row; the last time it raised ZeroDivisionError('division by zero')	{"format":1,"machine":"order","spec":"a1972392db78624f","run_id":"stalled","seq":0,"status":"open","reason":"none","params":{"customer":""},"fields":{"count":0,"remarks":[]},"budgets":{"cents":{"used":0,"held":0,"overrun":0,"denied":false}},"open":[],"effects":[],"logs":{"remarks":0}}
ended	order	2	6a6304a1c959ae61	shipped	terminal	2	2	1790000000	[{},{},{}]	1790000000	\N	0	-1	0	0	\N	\N	{"format":1,"machine":"order","spec":"6a6304a1c959ae61","run_id":"ended","seq":2,"status":"shipped","reason":"ship","params":{"customer":"Zo\\u00eb \\u0000 %s ?"},"fields":{"count":0,"notes":[],"scratch":"first"},"budgets":{"cents":{"used":0,"held":0,"overrun":0,"denied":false}},"open":[],"effects":[],"logs":{"notes":1}}
not-upgraded	order	2	6a6304a1c959ae61	open	active	0	2	1790000000	[{"deadline":0},{"not-upgraded:2:0":1790000000.0},{}]	1790000000	\N	0	-1	0	0	\N	\N	{"format":1,"machine":"order","spec":"6a6304a1c959ae61","run_id":"not-upgraded","seq":2,"status":"open","reason":"none","params":{"customer":"Zo\\u00eb \\u0000 %s ?"},"fields":{"count":1,"notes":[],"scratch":"first"},"budgets":{"cents":{"used":0,"held":100,"overrun":0,"denied":false}},"open":[{"id":"not-upgraded:2:0","name":"charge_card","args":{},"holds":{"cents":100}}],"effects":[{"id":"not-upgraded:2:0","name":"charge_card","args":{}}],"logs":{"notes":1}}
upgraded	order	2	a1972392db78624f	open	active	0	2	1790000060	[{"overdue":1790000000.0},{},{}]	1790000000	\N	0	-1	0	0	\N	\N	{"format":1,"machine":"order","spec":"a1972392db78624f","run_id":"upgraded","seq":2,"status":"open","reason":"none","params":{"customer":"Zo\\u00eb \\u0000 %s ?"},"fields":{"count":0,"remarks":[]},"budgets":{"cents":{"used":0,"held":0,"overrun":0,"denied":false}},"open":[],"effects":[],"logs":{"remarks":2}}
open-ticket	order	1	a1972392db78624f	open	active	0	1	1790000060	[{"deadline":0,"overdue":1790000060.0},{"open-ticket:1:0":1790000060.0},{}]	1790000060	\N	0	-1	0	0	\N	\N	{"format":1,"machine":"order","spec":"a1972392db78624f","run_id":"open-ticket","seq":1,"status":"open","reason":"none","params":{"customer":""},"fields":{"count":1,"remarks":[]},"budgets":{"cents":{"used":0,"held":100,"overrun":0,"denied":false}},"open":[{"id":"open-ticket:1:0","name":"charge_card","args":{},"holds":{"cents":100}}],"effects":[{"id":"open-ticket:1:0","name":"charge_card","args":{}}],"logs":{"remarks":0}}
parked	order	1	a1972392db78624f	held	parked	1	1	1790000060	[{"waiting":1790000060.0},{},{}]	1790000060	\N	0	-1	0	0	\N	\N	{"format":1,"machine":"order","spec":"a1972392db78624f","run_id":"parked","seq":1,"status":"held","reason":"hold","params":{"customer":""},"fields":{"count":0,"remarks":[]},"budgets":{"cents":{"used":0,"held":0,"overrun":0,"denied":false}},"open":[],"effects":[{"id":"parked:1:0","name":"notify","args":{"question":"Ship after 0 charges?"}}],"logs":{"remarks":0}}
in-doubt	order	1	a1972392db78624f	held	parked	1	1	1790000060	[{"waiting":1790000060.0},{},{}]	\N	\N	1790000090	-1	0	0	\N	\N	{"format":1,"machine":"order","spec":"a1972392db78624f","run_id":"in-doubt","seq":1,"status":"held","reason":"hold","params":{"customer":""},"fields":{"count":0,"remarks":[]},"budgets":{"cents":{"used":0,"held":0,"overrun":0,"denied":false}},"open":[],"effects":[{"id":"in-doubt:1:0","name":"notify","args":{"question":"Ship after 0 charges?"}}],"logs":{"remarks":0}}
agent-busy	agent_loop	3	f715ba115db98942	running	active	0	3	1790000060	[{"call_deadline":0,"write_deadline":0},{"agent-busy:2:0":1790000060.0,"agent-busy:3:0":1790000060.0},{}]	1790000060	\N	0	-1	0	0	\N	\N	{"format":1,"machine":"agent_loop","spec":"f715ba115db98942","run_id":"agent-busy","seq":3,"status":"running","reason":"none","params":{"task":"","version":"","objective":"","constraints":{"tools":["git"]},"price_version":"","max_steps":200,"max_ms":1000,"max_tokens":200000,"max_cost":5000000,"max_writes":20,"max_parallel":4,"max_stall":10},"fields":{"observation":null,"artifacts":[],"receipts":[],"human_decisions":[],"pending_decision":"","options":null,"progress":0,"stalled":0,"unchecked":true,"revoked":false,"violation":false,"verified":false,"obstacle":"none","needs_judgement":false,"needs_legal_decision":false,"in_doubt":false},"budgets":{"steps":{"used":2,"held":0,"overrun":0,"denied":false},"time":{"used":0,"held":0,"overrun":0,"denied":false},"tokens":{"used":0,"held":500,"overrun":0,"denied":false},"cost":{"used":0,"held":5,"overrun":0,"denied":false},"writes":{"used":1,"held":0,"overrun":0,"denied":false},"capacity":{"used":0,"held":2,"overrun":0,"denied":false}},"open":[{"id":"agent-busy:2:0","name":"ask_model","args":{"tokens":500,"cost":5},"holds":{"tokens":500,"cost":5,"capacity":1}},{"id":"agent-busy:3:0","name":"write","args":{"call":"pay"},"holds":{"capacity":1}}],"effects":[{"id":"agent-busy:3:0","name":"write","args":{"call":"pay"}}],"logs":{"artifacts":1,"receipts":0,"human_decisions":0}}
agent-cancelled	agent_loop	4	f715ba115db98942	running	active	0	4	1790000060	[{"call_deadline":0,"write_deadline":0},{"agent-cancelled:2:0":1790000060.0,"agent-cancelled:3:0":1790000060.0},{}]	1790000060	\N	0	-1	0	0	\N	\N	{"format":1,"machine":"agent_loop","spec":"f715ba115db98942","run_id":"agent-cancelled","seq":4,"status":"running","reason":"none","params":{"task":"","version":"","objective":"","constraints":{"tools":["git"]},"price_version":"","max_steps":200,"max_ms":1000,"max_tokens":200000,"max_cost":5000000,"max_writes":20,"max_parallel":4,"max_stall":10},"fields":{"observation":null,"artifacts":[],"receipts":[],"human_decisions":[],"pending_decision":"","options":null,"progress":0,"stalled":0,"unchecked":true,"revoked":true,"violation":false,"verified":false,"obstacle":"none","needs_judgement":false,"needs_legal_decision":false,"in_doubt":false},"budgets":{"steps":{"used":2,"held":0,"overrun":0,"denied":false},"time":{"used":0,"held":0,"overrun":0,"denied":false},"tokens":{"used":0,"held":500,"overrun":0,"denied":false},"cost":{"used":0,"held":5,"overrun":0,"denied":false},"writes":{"used":1,"held":0,"overrun":0,"denied":false},"capacity":{"used":0,"held":2,"overrun":0,"denied":false}},"open":[{"id":"agent-cancelled:2:0","name":"ask_model","args":{"tokens":500,"cost":5},"holds":{"tokens":500,"cost":5,"capacity":1}},{"id":"agent-cancelled:3:0","name":"write","args":{"call":"pay"},"holds":{"capacity":1}}],"effects":[],"logs":{"artifacts":1,"receipts":0,"human_decisions":0}}
agent-parked	agent_loop	2	f715ba115db98942	needs_human	parked	2	2	1790000060	[{"waiting_for_human":1790000060.0},{},{}]	1790000060	\N	0	-1	0	0	\N	\N	{"format":1,"machine":"agent_loop","spec":"f715ba115db98942","run_id":"agent-parked","seq":2,"status":"needs_human","reason":"human_judgement","params":{"task":"","version":"","objective":"","constraints":{"tools":["git"]},"price_version":"","max_steps":200,"max_ms":1000,"max_tokens":200000,"max_cost":5000000,"max_writes":20,"max_parallel":4,"max_stall":10},"fields":{"observation":null,"artifacts":[],"receipts":[],"human_decisions":[],"pending_decision":"May I?","options":null,"progress":0,"stalled":0,"unchecked":true,"revoked":false,"violation":false,"verified":false,"obstacle":"none","needs_judgement":true,"needs_legal_decision":false,"in_doubt":false},"budgets":{"steps":{"used":0,"held":0,"overrun":0,"denied":false},"time":{"used":0,"held":0,"overrun":0,"denied":false},"tokens":{"used":0,"held":0,"overrun":0,"denied":false},"cost":{"used":0,"held":0,"overrun":0,"denied":false},"writes":{"used":0,"held":0,"overrun":0,"denied":false},"capacity":{"used":0,"held":0,"overrun":0,"denied":false}},"open":[],"effects":[{"id":"agent-parked:2:0","name":"ask_human","args":{"state":null,"blocked":"May I?","alternatives":"May I?","risk":"May I?","cost":"May I?","action":"May I?"}}],"logs":{"artifacts":1,"receipts":0,"human_decisions":0}}
agent-out-of-time	agent_loop	4	f715ba115db98942	running	active	0	3	1790000060	[{"call_deadline":0,"write_deadline":0},{"agent-out-of-time:2:0":1790000060.0,"agent-out-of-time:3:0":1790000060.0},{}]	1790000060	\N	0	-1	0	0	\N	\N	{"format":1,"machine":"agent_loop","spec":"f715ba115db98942","run_id":"agent-out-of-time","seq":4,"status":"running","reason":"none","params":{"task":"","version":"","objective":"","constraints":{"tools":["git"]},"price_version":"","max_steps":200,"max_ms":1000,"max_tokens":200000,"max_cost":5000000,"max_writes":20,"max_parallel":4,"max_stall":10},"fields":{"observation":null,"artifacts":[],"receipts":[],"human_decisions":[],"pending_decision":"","options":null,"progress":0,"stalled":0,"unchecked":true,"revoked":false,"violation":false,"verified":false,"obstacle":"none","needs_judgement":false,"needs_legal_decision":false,"in_doubt":false},"budgets":{"steps":{"used":2,"held":0,"overrun":0,"denied":false},"time":{"used":1500,"held":0,"overrun":0,"denied":false},"tokens":{"used":0,"held":500,"overrun":0,"denied":false},"cost":{"used":0,"held":5,"overrun":0,"denied":false},"writes":{"used":1,"held":0,"overrun":0,"denied":false},"capacity":{"used":0,"held":2,"overrun":0,"denied":false}},"open":[{"id":"agent-out-of-time:2:0","name":"ask_model","args":{"tokens":500,"cost":5},"holds":{"tokens":500,"cost":5,"capacity":1}},{"id":"agent-out-of-time:3:0","name":"write","args":{"call":"pay"},"holds":{"capacity":1}}],"effects":[],"logs":{"artifacts":1,"receipts":0,"human_decisions":0}}
\.


--
-- Data for Name: statebound_schema; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.statebound_schema (version) FROM stdin;
1
\.


--
-- Name: statebound_effects statebound_effects_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.statebound_effects
    ADD CONSTRAINT statebound_effects_pkey PRIMARY KEY (run_id, id);


--
-- Name: statebound_evidence statebound_evidence_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.statebound_evidence
    ADD CONSTRAINT statebound_evidence_pkey PRIMARY KEY (run_id, place);


--
-- Name: statebound_journal statebound_journal_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.statebound_journal
    ADD CONSTRAINT statebound_journal_pkey PRIMARY KEY (run_id, seq);


--
-- Name: statebound_logs statebound_logs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.statebound_logs
    ADD CONSTRAINT statebound_logs_pkey PRIMARY KEY (run_id, field, place);


--
-- Name: statebound_runs statebound_runs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.statebound_runs
    ADD CONSTRAINT statebound_runs_pkey PRIMARY KEY (run_id);


--
-- Name: statebound_due; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX statebound_due ON public.statebound_runs USING btree (machine, wake_at) WHERE (wake_at IS NOT NULL);


--
-- Name: statebound_keys; Type: INDEX; Schema: public; Owner: -
--

CREATE UNIQUE INDEX statebound_keys ON public.statebound_journal USING btree (run_id, key) WHERE (key IS NOT NULL);


--
-- Name: statebound_late_keys; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX statebound_late_keys ON public.statebound_evidence USING btree (run_id, key) WHERE (key IS NOT NULL);


--
-- Name: statebound_evidence append_only; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.statebound_evidence FOR EACH STATEMENT EXECUTE FUNCTION public.statebound_append_only();


--
-- Name: statebound_journal append_only; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.statebound_journal FOR EACH STATEMENT EXECUTE FUNCTION public.statebound_append_only();


--
-- PostgreSQL database dump complete
--

\unrestrict dpOgS2DlCRikoIZl6mmTOyuatu7eEvqAnzqhAZ8lPFcjBGdTDQveui7s3GHRSae

