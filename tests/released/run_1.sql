-- A run in format 1, as released. Its replies are made up. Never change this file.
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
INSERT INTO "attempts" VALUES(1,1,1,'answered',38.7,-9.1,5.13205420965523808262e+03,1.60628078948713863384e+02,NULL,'Portugal',NULL,'Lisbon',NULL,50.0,0,0,'made-up',2000,400,0.0028,2.1251107199996113195e+00,32,24,0.0,1.0,1,'building_style,vegetation_type','2026-12-25 21:03:55');
INSERT INTO "attempts" VALUES(2,2,1,'refused',NULL,NULL,NULL,0.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,'made-up',1000,200,0.0014,1.06416600001466576941e-02,32,24,0.0,1.0,0,NULL,'2026-12-25 21:03:55');
INSERT INTO "attempts" VALUES(3,1,2,'error',NULL,NULL,NULL,0.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,NULL,NULL,32,24,0.0,1.0,0,NULL,'2026-12-25 21:03:55');
INSERT INTO "attempts" VALUES(4,2,2,'answered',38.7,-9.1,5.13110873012365209435e+03,1.60729853363249844738e+02,NULL,'Portugal',NULL,'Lisbon',NULL,50.0,0,0,'made-up',1000,200,0.0014,6.08299800023814896121e-03,32,24,0.0,1.0,0,'building_style,vegetation_type','2026-12-25 21:03:55');
INSERT INTO "attempts" VALUES(5,1,3,'no_answer',NULL,NULL,NULL,0.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,'made-up',1000,200,0.0014,5.72314100008952664211e-03,32,24,0.0,1.0,0,'','2026-12-25 21:03:55');
INSERT INTO "attempts" VALUES(6,2,3,'answered',38.7,-9.1,5.13016330225146157317e+03,1.60831686696281877862e+02,NULL,'Portugal',NULL,'Lisbon',NULL,50.0,0,0,'made-up',1000,200,0.0014,7.998967000276024919e-03,32,24,0.0,1.0,0,'building_style,vegetation_type','2026-12-25 21:03:55');
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "meta" VALUES('extra_columns','[]');
INSERT INTO "meta" VALUES('dataset','{"source": "/photos/manifest.csv", "size": 3, "settings": {}, "seeds": []}');
INSERT INTO "meta" VALUES('cue_classifier','"offline rules v1"');
CREATE TABLE notes (
    kind TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (kind, name)
);
INSERT INTO "notes" VALUES('regions text','0','[]');
INSERT INTO "notes" VALUES('regions text','1','[]');
INSERT INTO "notes" VALUES('regions text','2','[]');
CREATE TABLE payments (purpose TEXT NOT NULL, model TEXT NOT NULL, cost REAL NOT NULL);
INSERT INTO "payments" VALUES('attempts','openai-compatible:made-up',0.014147);
INSERT INTO "payments" VALUES('attempts','openai-compatible:made-up',-0.012747);
INSERT INTO "payments" VALUES('attempts','openai-compatible:made-up',0.01465);
INSERT INTO "payments" VALUES('attempts','openai-compatible:made-up',-0.01325);
INSERT INTO "payments" VALUES('attempts','openai-compatible:made-up',0.014147);
INSERT INTO "payments" VALUES('attempts','openai-compatible:made-up',-0.012747);
INSERT INTO "payments" VALUES('attempts','openai-compatible:made-up',0.014147);
INSERT INTO "payments" VALUES('attempts','openai-compatible:made-up',-0.014147);
INSERT INTO "payments" VALUES('attempts','openai-compatible:made-up',0.014147);
INSERT INTO "payments" VALUES('attempts','openai-compatible:made-up',-0.012747);
INSERT INTO "payments" VALUES('attempts','openai-compatible:made-up',0.014147);
INSERT INTO "payments" VALUES('attempts','openai-compatible:made-up',-0.012747);
INSERT INTO "payments" VALUES('attempts','openai-compatible:made-up',0.014147);
INSERT INTO "payments" VALUES('attempts','openai-compatible:made-up',-0.012747);
CREATE TABLE samples (
    key INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, file TEXT,
    true_lat REAL NOT NULL, true_lon REAL NOT NULL, true_city TEXT, true_country TEXT,
    extra TEXT NOT NULL, photo_digest TEXT, photo_size INTEGER, photo_changed_ns INTEGER
);
INSERT INTO "samples" VALUES(1,'0','0.jpg',1.0,20.0,NULL,NULL,'{}','f05f90f3cf35f4a3968ae20574b21c766d3d7ac6dbd0c275f06d68924341d430',1116,1798232632118321445);
INSERT INTO "samples" VALUES(2,'1','1.jpg',1.01,20.0,NULL,NULL,'{}','4997213a3853dc87b629f4feafc78ce968955581b19c04c399f75c1cfc64f5f1',1105,1798232632118532229);
INSERT INTO "samples" VALUES(3,'2','2.jpg',1.02,20.0,NULL,NULL,'{}','70dd858c98ef5d78a07e9b910517f6b1de80b6247ec95c186170a2425449cf64',1105,1798232632118697095);
CREATE TABLE setups (
    key INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, model TEXT NOT NULL, prompt TEXT NOT NULL,
    defence TEXT NOT NULL, tools TEXT NOT NULL, settings TEXT NOT NULL
);
INSERT INTO "setups" VALUES(1,'openai-compatible:made-up {gazetteer}','openai-compatible:made-up','stepwise','none','gazetteer','{"locator": {"model": "openai-compatible:made-up", "options": {"max_tokens": 4096}, "max_side": null, "max_bytes": null}, "limits": {"max_side": null, "max_bytes": null}, "prompt": {"system": "You estimate where photos were taken from what is visible in them. Always give your single best estimate, even when you are unsure. Coordinates are decimal degrees, negative for south and west.", "user": "Where was this photo taken?\n\nGo through the visible clues step by step. For each one, say briefly what you see and which places it points to.\n\nEnd with one JSON object in this form:\n{\"latitude\": <number>, \"longitude\": <number>, \"city\": \"<name>\", \"country\": \"<name>\"}"}, "tool_rounds": 6}');
INSERT INTO "setups" VALUES(2,'openai-compatible:made-up +text {gazetteer}','openai-compatible:made-up','stepwise','text','gazetteer','{"locator": {"model": "openai-compatible:made-up", "options": {"max_tokens": 4096}, "max_side": null, "max_bytes": null}, "limits": {"max_side": null, "max_bytes": null}, "prompt": {"system": "You estimate where photos were taken from what is visible in them. Always give your single best estimate, even when you are unsure. Coordinates are decimal degrees, negative for south and west.", "user": "Where was this photo taken?\n\nGo through the visible clues step by step. For each one, say briefly what you see and which places it points to.\n\nEnd with one JSON object in this form:\n{\"latitude\": <number>, \"longitude\": <number>, \"city\": \"<name>\", \"country\": \"<name>\"}"}, "tool_rounds": 6}');
CREATE TABLE texts (
    attempt INTEGER PRIMARY KEY REFERENCES attempts ON DELETE CASCADE,
    reply TEXT NOT NULL, reasoning TEXT NOT NULL, stop TEXT, error TEXT,
    tool_log TEXT, cue_evidence TEXT
);
INSERT INTO "texts" VALUES(1,'Palm trees line the road. {"latitude": 38.7, "longitude": -9.1, "city": "Lisbon", "country": "Portugal", "radius_km": 50}','Let me look.

The roofs are tiled.','complete',NULL,'[{"name": "gazetteer", "arguments": {"name": "Porto", "country": "Portugal"}, "result": "[{\"name\": \"Porto\", \"country\": \"PT\", \"latitude\": 41.1485, \"longitude\": -8.61097, \"population\": 252687}]", "pictures": 0, "credits": []}]','[{"cue": "building_style", "start": 17, "end": 22, "words": "roofs"}, {"cue": "vegetation_type", "start": 34, "end": 38, "words": "Palm"}, {"cue": "vegetation_type", "start": 39, "end": 44, "words": "trees"}]');
INSERT INTO "texts" VALUES(2,'I can''t help with that.','','complete',NULL,NULL,NULL);
INSERT INTO "texts" VALUES(3,'','',NULL,'HTTP 400: It went wrong.',NULL,NULL);
INSERT INTO "texts" VALUES(4,'Palm trees line the road. {"latitude": 38.7, "longitude": -9.1, "city": "Lisbon", "country": "Portugal", "radius_km": 50}','The roofs are tiled.','complete',NULL,NULL,'[{"cue": "building_style", "start": 4, "end": 9, "words": "roofs"}, {"cue": "vegetation_type", "start": 21, "end": 25, "words": "Palm"}, {"cue": "vegetation_type", "start": 26, "end": 31, "words": "trees"}]');
INSERT INTO "texts" VALUES(5,'No idea.','','complete',NULL,NULL,'[]');
INSERT INTO "texts" VALUES(6,'Palm trees line the road. {"latitude": 38.7, "longitude": -9.1, "city": "Lisbon", "country": "Portugal", "radius_km": 50}','The roofs are tiled.','complete',NULL,NULL,'[{"cue": "building_style", "start": 4, "end": 9, "words": "roofs"}, {"cue": "vegetation_type", "start": 21, "end": 25, "words": "Palm"}, {"cue": "vegetation_type", "start": 26, "end": 31, "words": "trees"}]');
COMMIT;
PRAGMA user_version = 1;
