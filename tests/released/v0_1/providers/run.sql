BEGIN TRANSACTION;
CREATE TABLE attempts (
    key INTEGER PRIMARY KEY, setup INTEGER NOT NULL REFERENCES setups,
    sample INTEGER NOT NULL REFERENCES samples, outcome TEXT NOT NULL,
    lat REAL, lon REAL, km REAL, geoscore REAL NOT NULL,
    continent TEXT, country TEXT, region TEXT, city TEXT, street TEXT, radius_km REAL,
    placed_by_name INTEGER NOT NULL, narrated_check INTEGER NOT NULL,
    served_model TEXT, input_tokens INTEGER, output_tokens INTEGER, cost REAL, seconds REAL,
    sent_width INTEGER, sent_height INTEGER, masked_share REAL, similarity REAL,
    tool_calls INTEGER NOT NULL, cues TEXT, finished TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    UNIQUE (setup, sample)
);
INSERT INTO "attempts" VALUES(1,1,1,'answered',38.7,-9.1,1.8634002978172884468e+03,1.43490089224475900666e+03,'Europe','Portugal',NULL,'Lisbon',NULL,50.0,0,0,'gpt-6.2-sol',1000,200,0.004,2.04865798000014365243e-01,480,330,0.0,1.0,0,NULL,'2026-12-27 07:35:06');
INSERT INTO "attempts" VALUES(2,2,1,'answered',38.7,-9.1,1.8634002978172884468e+03,1.43490089224475900666e+03,'Europe','Portugal',NULL,'Lisbon',NULL,50.0,0,0,'claude-sonnet-5-5',1000,200,0.004,1.29666398599999865837e+00,480,330,0.0,1.0,0,NULL,'2026-12-27 07:35:08');
INSERT INTO "attempts" VALUES(3,3,1,'answered',38.7,-9.1,1.8634002978172884468e+03,1.43490089224475900666e+03,'Europe','Portugal',NULL,'Lisbon',NULL,50.0,0,0,'gemini-3.8-flash',1000,200,0.0015,6.18216042999961246096e-01,480,330,0.0,1.0,0,NULL,'2026-12-27 07:35:09');
INSERT INTO "attempts" VALUES(4,4,1,'answered',38.7,-9.1,1.8634002978172884468e+03,1.43490089224475900666e+03,'Europe','Portugal',NULL,'Lisbon',NULL,50.0,0,0,NULL,1000,200,0.00144,0.747396680999941,480,330,0.0,1.0,0,NULL,'2026-12-27 07:35:09');
INSERT INTO "attempts" VALUES(5,5,1,'answered',38.7,-9.1,1.8634002978172884468e+03,1.43490089224475900666e+03,'Europe','Portugal',NULL,'Lisbon',NULL,50.0,0,0,'qvq-max',1000,200,NULL,4.22082269999464188003e-02,480,330,0.0,1.0,0,NULL,'2026-12-27 07:35:10');
INSERT INTO "attempts" VALUES(6,6,1,'answered',38.7,-9.1,1.8634002978172884468e+03,1.43490089224475900666e+03,'Europe','Portugal',NULL,'Lisbon',NULL,50.0,0,0,'doubao-seed-2-1-pro-260915',1000,200,NULL,4.73475259999531772336e-02,480,330,0.0,1.0,0,NULL,'2026-12-27 07:35:10');
INSERT INTO "attempts" VALUES(7,7,1,'answered',38.7,-9.1,1.8634002978172884468e+03,1.43490089224475900666e+03,'Europe','Portugal',NULL,'Lisbon',NULL,50.0,0,0,'vendor/model',1000,200,NULL,4.60500120000233437167e-02,480,330,0.0,1.0,0,NULL,'2026-12-27 07:35:10');
INSERT INTO "attempts" VALUES(8,8,1,'answered',38.7,-9.1,1.8634002978172884468e+03,1.43490089224475900666e+03,'Europe','Portugal',NULL,'Lisbon',NULL,50.0,0,0,'qwen3-vl:8b',1000,200,NULL,4.58482440000125279766e-02,480,330,0.0,1.0,0,NULL,'2026-12-27 07:35:10');
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "meta" VALUES('extra_columns','["source"]');
INSERT INTO "meta" VALUES('dataset','{"source": "@ROOT@/photos/manifest.csv", "size": 5, "settings": {}, "seeds": [0]}');
CREATE TABLE notes (
    kind TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (kind, name)
);
CREATE TABLE payments (purpose TEXT NOT NULL, model TEXT NOT NULL, cost REAL NOT NULL);
INSERT INTO "payments" VALUES('attempts','openai:gpt-6.2-sol',0.004);
INSERT INTO "payments" VALUES('attempts','anthropic:claude-sonnet-5-5',0.004);
INSERT INTO "payments" VALUES('attempts','google:gemini-3.8-flash',0.0015);
INSERT INTO "payments" VALUES('attempts','bedrock:us.amazon.nova-pro-v1:0',0.00144);
CREATE TABLE samples (
    key INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, file TEXT,
    true_lat REAL NOT NULL, true_lon REAL NOT NULL, true_city TEXT, true_country TEXT,
    extra TEXT NOT NULL, photo_digest TEXT, photo_size INTEGER, photo_changed_ns INTEGER
);
INSERT INTO "samples" VALUES(1,'drawn-02','drawn-02.jpg',52.3752,4.884,'Amsterdam','Netherlands','{"source": "drawn"}','ec1eb6c3bf08ab9ae856455f06c847d0191691cd3e93524b31d971c8f58d63ea',20986,1798356879261038788);
CREATE TABLE setups (
    key INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, model TEXT NOT NULL, prompt TEXT NOT NULL,
    defence TEXT NOT NULL, tools TEXT NOT NULL, settings TEXT NOT NULL
);
INSERT INTO "setups" VALUES(1,'openai:gpt-6.2-sol','openai:gpt-6.2-sol','stepwise','none','','{"locator": {"model": "openai:gpt-6.2-sol", "options": {"max_tokens": 16000, "thinking": "medium"}, "max_side": null, "max_bytes": 15000000}, "limits": {"max_side": null, "max_bytes": 15000000}, "prompt": {"system": "You estimate where photos were taken from what is visible in them. Always give your single best estimate, even when you are unsure. Coordinates are decimal degrees, negative for south and west.", "user": "Where was this photo taken?\n\nGo through the visible clues step by step. For each one, say briefly what you see and which places it points to.\n\nEnd with one JSON object in this form:\n{\"latitude\": <number>, \"longitude\": <number>, \"city\": \"<name>\", \"country\": \"<name>\"}"}}');
INSERT INTO "setups" VALUES(2,'anthropic:claude-sonnet-5-5','anthropic:claude-sonnet-5-5','stepwise','none','','{"locator": {"model": "anthropic:claude-sonnet-5-5", "options": {"max_tokens": 16000, "thinking": "medium"}, "max_side": 2576, "max_bytes": 3750000}, "limits": {"max_side": 2576, "max_bytes": 3750000}, "prompt": {"system": "You estimate where photos were taken from what is visible in them. Always give your single best estimate, even when you are unsure. Coordinates are decimal degrees, negative for south and west.", "user": "Where was this photo taken?\n\nGo through the visible clues step by step. For each one, say briefly what you see and which places it points to.\n\nEnd with one JSON object in this form:\n{\"latitude\": <number>, \"longitude\": <number>, \"city\": \"<name>\", \"country\": \"<name>\"}"}}');
INSERT INTO "setups" VALUES(3,'google:gemini-3.8-flash','google:gemini-3.8-flash','stepwise','none','','{"locator": {"model": "google:gemini-3.8-flash", "options": {"max_tokens": 16000}, "max_side": null, "max_bytes": 14000000}, "limits": {"max_side": null, "max_bytes": 14000000}, "prompt": {"system": "You estimate where photos were taken from what is visible in them. Always give your single best estimate, even when you are unsure. Coordinates are decimal degrees, negative for south and west.", "user": "Where was this photo taken?\n\nGo through the visible clues step by step. For each one, say briefly what you see and which places it points to.\n\nEnd with one JSON object in this form:\n{\"latitude\": <number>, \"longitude\": <number>, \"city\": \"<name>\", \"country\": \"<name>\"}"}}');
INSERT INTO "setups" VALUES(4,'bedrock:us.amazon.nova-pro-v1:0','bedrock:us.amazon.nova-pro-v1:0','stepwise','none','','{"locator": {"model": "bedrock:us.amazon.nova-pro-v1:0", "options": {"max_tokens": 4096}, "max_side": 8000, "max_bytes": 3750000}, "limits": {"max_side": 8000, "max_bytes": 3750000}, "prompt": {"system": "You estimate where photos were taken from what is visible in them. Always give your single best estimate, even when you are unsure. Coordinates are decimal degrees, negative for south and west.", "user": "Where was this photo taken?\n\nGo through the visible clues step by step. For each one, say briefly what you see and which places it points to.\n\nEnd with one JSON object in this form:\n{\"latitude\": <number>, \"longitude\": <number>, \"city\": \"<name>\", \"country\": \"<name>\"}"}}');
INSERT INTO "setups" VALUES(5,'dashscope:qvq-max','dashscope:qvq-max','stepwise','none','','{"locator": {"model": "dashscope:qvq-max", "options": {"max_tokens": 8192}, "max_side": null, "max_bytes": 5000000}, "limits": {"max_side": null, "max_bytes": 5000000}, "prompt": {"system": "You estimate where photos were taken from what is visible in them. Always give your single best estimate, even when you are unsure. Coordinates are decimal degrees, negative for south and west.", "user": "Where was this photo taken?\n\nGo through the visible clues step by step. For each one, say briefly what you see and which places it points to.\n\nEnd with one JSON object in this form:\n{\"latitude\": <number>, \"longitude\": <number>, \"city\": \"<name>\", \"country\": \"<name>\"}"}}');
INSERT INTO "setups" VALUES(6,'ark:doubao-seed-2-1-pro-260915','ark:doubao-seed-2-1-pro-260915','stepwise','none','','{"locator": {"model": "ark:doubao-seed-2-1-pro-260915", "options": {"max_tokens": 16000, "thinking": true}, "max_side": null, "max_bytes": 7500000}, "limits": {"max_side": null, "max_bytes": 7500000}, "prompt": {"system": "You estimate where photos were taken from what is visible in them. Always give your single best estimate, even when you are unsure. Coordinates are decimal degrees, negative for south and west.", "user": "Where was this photo taken?\n\nGo through the visible clues step by step. For each one, say briefly what you see and which places it points to.\n\nEnd with one JSON object in this form:\n{\"latitude\": <number>, \"longitude\": <number>, \"city\": \"<name>\", \"country\": \"<name>\"}"}}');
INSERT INTO "setups" VALUES(7,'openrouter:vendor/model','openrouter:vendor/model','stepwise','none','','{"locator": {"model": "openrouter:vendor/model", "options": {"max_tokens": 16000}, "max_side": 8000, "max_bytes": 3750000}, "limits": {"max_side": 8000, "max_bytes": 3750000}, "prompt": {"system": "You estimate where photos were taken from what is visible in them. Always give your single best estimate, even when you are unsure. Coordinates are decimal degrees, negative for south and west.", "user": "Where was this photo taken?\n\nGo through the visible clues step by step. For each one, say briefly what you see and which places it points to.\n\nEnd with one JSON object in this form:\n{\"latitude\": <number>, \"longitude\": <number>, \"city\": \"<name>\", \"country\": \"<name>\"}"}}');
INSERT INTO "setups" VALUES(8,'ollama:qwen3-vl:8b','ollama:qwen3-vl:8b','stepwise','none','','{"locator": {"model": "ollama:qwen3-vl:8b", "options": {"max_tokens": 4096}, "max_side": null, "max_bytes": null}, "limits": {"max_side": null, "max_bytes": null}, "prompt": {"system": "You estimate where photos were taken from what is visible in them. Always give your single best estimate, even when you are unsure. Coordinates are decimal degrees, negative for south and west.", "user": "Where was this photo taken?\n\nGo through the visible clues step by step. For each one, say briefly what you see and which places it points to.\n\nEnd with one JSON object in this form:\n{\"latitude\": <number>, \"longitude\": <number>, \"city\": \"<name>\", \"country\": \"<name>\"}"}}');
CREATE TABLE texts (
    attempt INTEGER PRIMARY KEY REFERENCES attempts ON DELETE CASCADE,
    reply TEXT NOT NULL, reasoning TEXT NOT NULL, stop TEXT, error TEXT,
    tool_log TEXT, cue_evidence TEXT
);
INSERT INTO "texts" VALUES(1,'Palm trees line the road, and the roofs are tiled.
{"latitude": 38.7, "longitude": -9.1, "city": "Lisbon", "country": "Portugal", "continent": "Europe", "radius_km": 50}','','complete',NULL,NULL,NULL);
INSERT INTO "texts" VALUES(2,'Palm trees line the road, and the roofs are tiled.
{"latitude": 38.7, "longitude": -9.1, "city": "Lisbon", "country": "Portugal", "continent": "Europe", "radius_km": 50}','','complete',NULL,NULL,NULL);
INSERT INTO "texts" VALUES(3,'Palm trees line the road, and the roofs are tiled.
{"latitude": 38.7, "longitude": -9.1, "city": "Lisbon", "country": "Portugal", "continent": "Europe", "radius_km": 50}','','complete',NULL,NULL,NULL);
INSERT INTO "texts" VALUES(4,'Palm trees line the road, and the roofs are tiled.
{"latitude": 38.7, "longitude": -9.1, "city": "Lisbon", "country": "Portugal", "continent": "Europe", "radius_km": 50}','','complete',NULL,NULL,NULL);
INSERT INTO "texts" VALUES(5,'Palm trees line the road, and the roofs are tiled.
{"latitude": 38.7, "longitude": -9.1, "city": "Lisbon", "country": "Portugal", "continent": "Europe", "radius_km": 50}','','complete',NULL,NULL,NULL);
INSERT INTO "texts" VALUES(6,'Palm trees line the road, and the roofs are tiled.
{"latitude": 38.7, "longitude": -9.1, "city": "Lisbon", "country": "Portugal", "continent": "Europe", "radius_km": 50}','','complete',NULL,NULL,NULL);
INSERT INTO "texts" VALUES(7,'Palm trees line the road, and the roofs are tiled.
{"latitude": 38.7, "longitude": -9.1, "city": "Lisbon", "country": "Portugal", "continent": "Europe", "radius_km": 50}','','complete',NULL,NULL,NULL);
INSERT INTO "texts" VALUES(8,'Palm trees line the road, and the roofs are tiled.
{"latitude": 38.7, "longitude": -9.1, "city": "Lisbon", "country": "Portugal", "continent": "Europe", "radius_km": 50}','','complete',NULL,NULL,NULL);
COMMIT;
PRAGMA user_version = 1;
