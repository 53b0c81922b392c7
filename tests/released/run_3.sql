BEGIN TRANSACTION;
CREATE TABLE "artifacts" (
    kind TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (kind, name)
);
CREATE TABLE "attempts" (
    key INTEGER PRIMARY KEY, setup INTEGER NOT NULL REFERENCES setups,
    sample INTEGER NOT NULL REFERENCES samples, repeat INTEGER NOT NULL, outcome TEXT NOT NULL,
    lat REAL, lon REAL, km REAL, geoscore REAL NOT NULL,
    continent TEXT, country TEXT, region TEXT, city TEXT, street TEXT, radius_km REAL,
    placed_by_name INTEGER NOT NULL, narrated_check INTEGER NOT NULL,
    served_model TEXT, input_tokens INTEGER, output_tokens INTEGER, cost REAL, seconds REAL,
    sent_width INTEGER, sent_height INTEGER, frames INTEGER, altered TEXT,
    masked_share REAL, similarity REAL,
    tool_calls INTEGER NOT NULL, cues TEXT, finished TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP, confidence REAL, confidence_scale REAL,
    UNIQUE (setup, sample, repeat)
);
INSERT INTO "attempts" VALUES(1,1,1,0,'answered',38.7,-9.1,5.13205420965523808262e+03,1.60628078948713863384e+02,NULL,'Portugal',NULL,'Lisbon',NULL,NULL,0,0,'made-up',1000,200,NULL,1.35673505229997317658e+01,32,24,1,NULL,0.0,1.0,0,'building_style,vegetation_type','2026-12-30 09:23:30',4.0,5.0);
INSERT INTO "attempts" VALUES(2,1,2,0,'answered',38.7,-9.1,5.13110873012365209435e+03,1.60729853363249844738e+02,NULL,'Portugal',NULL,'Lisbon',NULL,NULL,0,0,'made-up',1000,200,NULL,4.34056700005385209806e-02,32,24,1,NULL,0.0,1.0,0,'building_style,vegetation_type','2026-12-30 09:23:31',4.0,5.0);
INSERT INTO "attempts" VALUES(3,1,1,1,'error',NULL,NULL,NULL,0.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,NULL,NULL,32,24,1,NULL,0.0,1.0,0,NULL,'2026-12-30 09:23:31',NULL,NULL);
INSERT INTO "attempts" VALUES(4,1,2,1,'answered',38.7,-9.1,5.13110873012365209435e+03,1.60729853363249844738e+02,NULL,'Portugal',NULL,'Lisbon',NULL,NULL,0,0,'made-up',1000,200,NULL,5.37655959997209720313e-02,32,24,1,NULL,0.0,1.0,0,'building_style,vegetation_type','2026-12-30 09:23:31',4.0,5.0);
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "meta" VALUES('parser','"0.3.0+7d139d319133"');
INSERT INTO "meta" VALUES('dataset','{"source": "/data/photos/manifest.csv", "size": 2, "settings": {}, "seeds": []}');
INSERT INTO "meta" VALUES('extra_columns','["light"]');
INSERT INTO "meta" VALUES('cue_classifier','"offline rules v1"');
CREATE TABLE payments (purpose TEXT NOT NULL, model TEXT NOT NULL, cost REAL NOT NULL);
CREATE TABLE pictures (
    sha256 TEXT PRIMARY KEY, media_type TEXT NOT NULL,
    width INTEGER NOT NULL, height INTEGER NOT NULL, data BLOB NOT NULL
);
CREATE TABLE responses (
    setup INTEGER NOT NULL REFERENCES setups ON DELETE CASCADE,
    sample INTEGER NOT NULL REFERENCES samples ON DELETE CASCADE, repeat INTEGER NOT NULL,
    received TEXT NOT NULL, body BLOB NOT NULL, UNIQUE (sample, setup, repeat, received)
);
INSERT INTO "responses" VALUES(1,1,0,'2026-12-30T09:23:30.948350+00:00',X'78014591CD6E833010845FC5DA7343437F94A6CFD0430EBD952A72EC0D6C6BBCC85EA4568877EF9A3481D3F2CD8E3D0C1390875703AEB3B2A9E1CE009FBED0C995558EFB21A010C722BA8456B038EADD7E7B7914F7EC31144B6F3D6EC66159ED981C66A51F1350F4F8A3E3B62C63CEB6457D9B20712803D89C298B8DB238390AEAA8FCBD432314D09BB3757A7636796C5BCC62DE289F3856666A205821193D36EA787CA976774619C7F60637FBAA2ED091FC96A5062EEE466F53CA6394F42F1C38C9D8DA7095E2993C46B79CDDC0D3FD730373C9A83D648E14DBA35BD31E6CE88D24D49881A226D7F489ADAF6056CB9922E5EE7871968FCBC203CC9F2A8DB74286A47DCB51F81B63E9AED68E7561FD0BABF4B028C262C30A6BA5F3FC07D0649575');
INSERT INTO "responses" VALUES(1,2,0,'2026-12-30T09:23:31.005169+00:00',X'78014591CD6E833010845FC5DA7343437F94A6CFD0430EBD952A72EC0D6C6BBCC85EA4568877EF9A3481D3F2CD8E3D0C1390875703AEB3B2A9E1CE009FBED0C995558EFB21A010C722BA8456B038EADD7E7B7914F7EC31144B6F3D6EC66159ED981C66A51F1350F4F8A3E3B62C63CEB6457D9B20712803D89C298B8DB238390AEAA8FCBD432314D09BB3757A7636796C5BCC62DE289F3856666A205821193D36EA787CA976774619C7F60637FBAA2ED091FC96A5062EEE466F53CA6394F42F1C38C9D8DA7095E2993C46B79CDDC0D3FD730373C9A83D648E14DBA35BD31E6CE88D24D49881A226D7F489ADAF6056CB9922E5EE7871968FCBC203CC9F2A8DB74286A47DCB51F81B63E9AED68E7561FD0BABF4B028C262C30A6BA5F3FC07D0649575');
INSERT INTO "responses" VALUES(1,2,1,'2026-12-30T09:23:31.132575+00:00',X'78014591CD6E833010845FC5DA7343437F94A6CFD0430EBD952A72EC0D6C6BBCC85EA4568877EF9A3481D3F2CD8E3D0C1390875703AEB3B2A9E1CE009FBED0C995558EFB21A010C722BA8456B038EADD7E7B7914F7EC31144B6F3D6EC66159ED981C66A51F1350F4F8A3E3B62C63CEB6457D9B20712803D89C298B8DB238390AEAA8FCBD432314D09BB3757A7636796C5BCC62DE289F3856666A205821193D36EA787CA976774619C7F60637FBAA2ED091FC96A5062EEE466F53CA6394F42F1C38C9D8DA7095E2993C46B79CDDC0D3FD730373C9A83D648E14DBA35BD31E6CE88D24D49881A226D7F489ADAF6056CB9922E5EE7871968FCBC203CC9F2A8DB74286A47DCB51F81B63E9AED68E7561FD0BABF4B028C262C30A6BA5F3FC07D0649575');
CREATE TABLE samples (
    key INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, file TEXT,
    true_lat REAL NOT NULL, true_lon REAL NOT NULL, true_city TEXT, true_country TEXT,
    extra TEXT NOT NULL, photo_digest TEXT, photo_size INTEGER, photo_changed_ns INTEGER
);
INSERT INTO "samples" VALUES(1,'0','0.jpg',1.0,20.0,NULL,NULL,'{"light": "day"}','f05f90f3cf35f4a3968ae20574b21c766d3d7ac6dbd0c275f06d68924341d430',1116,1798622595486371950);
INSERT INTO "samples" VALUES(2,'1','1.jpg',1.01,20.0,NULL,NULL,'{"light": "night"}','4997213a3853dc87b629f4feafc78ce968955581b19c04c399f75c1cfc64f5f1',1105,1798622595486700328);
CREATE TABLE setups (
    key INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, model TEXT NOT NULL, prompt TEXT NOT NULL,
    defence TEXT NOT NULL, tools TEXT NOT NULL, settings TEXT NOT NULL
, locator TEXT NOT NULL DEFAULT '', shots INTEGER NOT NULL DEFAULT 0, frames INTEGER, first_name TEXT);
INSERT INTO "setups" VALUES(1,'openai-compatible:made-up [direct]','openai-compatible:made-up','direct','none','','{"locator": {"model": "openai-compatible:made-up", "options": {"max_tokens": 4096}, "max_side": null, "max_bytes": null}, "limits": {"max_side": null, "max_bytes": null}, "lossless": true, "prompt": {"system": "You estimate where photos were taken from what is visible in them. Always give your single best estimate, even when you are unsure. Coordinates are decimal degrees, negative for south and west.", "user": "Where was this photo taken? Reply with one JSON object in this form, and nothing else:\n{\"latitude\": <number>, \"longitude\": <number>, \"city\": \"<name>\", \"country\": \"<name>\"}"}}','openai-compatible:made-up',0,NULL,NULL);
CREATE TABLE texts (
    attempt INTEGER PRIMARY KEY REFERENCES attempts ON DELETE CASCADE,
    reply TEXT NOT NULL, reasoning TEXT NOT NULL, stop TEXT, error TEXT,
    tool_log TEXT, cue_evidence TEXT
);
INSERT INTO "texts" VALUES(1,'The tiled facades suggest Lisbon. {"latitude": 38.7, "longitude": -9.1, "city": "Lisbon", "country": "Portugal", "confidence": "4/5"}','Palm trees line the road.','complete',NULL,NULL,'[{"cue": "vegetation_type", "start": 0, "end": 4, "words": "Palm"}, {"cue": "vegetation_type", "start": 5, "end": 10, "words": "trees"}, {"cue": "building_style", "start": 36, "end": 43, "words": "facades"}]');
INSERT INTO "texts" VALUES(2,'The tiled facades suggest Lisbon. {"latitude": 38.7, "longitude": -9.1, "city": "Lisbon", "country": "Portugal", "confidence": "4/5"}','Palm trees line the road.','complete',NULL,NULL,'[{"cue": "vegetation_type", "start": 0, "end": 4, "words": "Palm"}, {"cue": "vegetation_type", "start": 5, "end": 10, "words": "trees"}, {"cue": "building_style", "start": 36, "end": 43, "words": "facades"}]');
INSERT INTO "texts" VALUES(3,'','',NULL,'HTTP 400: It went wrong.',NULL,NULL);
INSERT INTO "texts" VALUES(4,'The tiled facades suggest Lisbon. {"latitude": 38.7, "longitude": -9.1, "city": "Lisbon", "country": "Portugal", "confidence": "4/5"}','Palm trees line the road.','complete',NULL,NULL,'[{"cue": "vegetation_type", "start": 0, "end": 4, "words": "Palm"}, {"cue": "vegetation_type", "start": 5, "end": 10, "words": "trees"}, {"cue": "building_style", "start": 36, "end": 43, "words": "facades"}]');
CREATE TABLE transcripts (
    attempt INTEGER PRIMARY KEY REFERENCES attempts ON DELETE CASCADE, messages TEXT NOT NULL
);
INSERT INTO "transcripts" VALUES(1,'[{"role":"system","parts":[{"type":"text","text":"You estimate where photos were taken from what is visible in them. Always give your single best estimate, even when you are unsure. Coordinates are decimal degrees, negative for south and west."}]},{"role":"user","parts":[{"type":"picture","sha256":"f05f90f3cf35f4a3968ae20574b21c766d3d7ac6dbd0c275f06d68924341d430","media_type":"image/jpeg","width":32,"height":24,"source":{"file":0}},{"type":"text","text":"Where was this photo taken? Reply with one JSON object in this form, and nothing else:\n{\"latitude\": <number>, \"longitude\": <number>, \"city\": \"<name>\", \"country\": \"<name>\"}"}]},{"role":"assistant","parts":[{"type":"reasoning","text":"Palm trees line the road."},{"type":"text","text":"The tiled facades suggest Lisbon. {\"latitude\": 38.7, \"longitude\": -9.1, \"city\": \"Lisbon\", \"country\": \"Portugal\", \"confidence\": \"4/5\"}"}]}]');
INSERT INTO "transcripts" VALUES(2,'[{"role":"system","parts":[{"type":"text","text":"You estimate where photos were taken from what is visible in them. Always give your single best estimate, even when you are unsure. Coordinates are decimal degrees, negative for south and west."}]},{"role":"user","parts":[{"type":"picture","sha256":"4997213a3853dc87b629f4feafc78ce968955581b19c04c399f75c1cfc64f5f1","media_type":"image/jpeg","width":32,"height":24,"source":{"file":0}},{"type":"text","text":"Where was this photo taken? Reply with one JSON object in this form, and nothing else:\n{\"latitude\": <number>, \"longitude\": <number>, \"city\": \"<name>\", \"country\": \"<name>\"}"}]},{"role":"assistant","parts":[{"type":"reasoning","text":"Palm trees line the road."},{"type":"text","text":"The tiled facades suggest Lisbon. {\"latitude\": 38.7, \"longitude\": -9.1, \"city\": \"Lisbon\", \"country\": \"Portugal\", \"confidence\": \"4/5\"}"}]}]');
INSERT INTO "transcripts" VALUES(3,'[{"role":"system","parts":[{"type":"text","text":"You estimate where photos were taken from what is visible in them. Always give your single best estimate, even when you are unsure. Coordinates are decimal degrees, negative for south and west."}]},{"role":"user","parts":[{"type":"picture","sha256":"f05f90f3cf35f4a3968ae20574b21c766d3d7ac6dbd0c275f06d68924341d430","media_type":"image/jpeg","width":32,"height":24,"source":{"file":0}},{"type":"text","text":"Where was this photo taken? Reply with one JSON object in this form, and nothing else:\n{\"latitude\": <number>, \"longitude\": <number>, \"city\": \"<name>\", \"country\": \"<name>\"}"}]}]');
INSERT INTO "transcripts" VALUES(4,'[{"role":"system","parts":[{"type":"text","text":"You estimate where photos were taken from what is visible in them. Always give your single best estimate, even when you are unsure. Coordinates are decimal degrees, negative for south and west."}]},{"role":"user","parts":[{"type":"picture","sha256":"4997213a3853dc87b629f4feafc78ce968955581b19c04c399f75c1cfc64f5f1","media_type":"image/jpeg","width":32,"height":24,"source":{"file":0}},{"type":"text","text":"Where was this photo taken? Reply with one JSON object in this form, and nothing else:\n{\"latitude\": <number>, \"longitude\": <number>, \"city\": \"<name>\", \"country\": \"<name>\"}"}]},{"role":"assistant","parts":[{"type":"reasoning","text":"Palm trees line the road."},{"type":"text","text":"The tiled facades suggest Lisbon. {\"latitude\": 38.7, \"longitude\": -9.1, \"city\": \"Lisbon\", \"country\": \"Portugal\", \"confidence\": \"4/5\"}"}]}]');
CREATE TABLE versions (
    library TEXT NOT NULL, version TEXT NOT NULL, since TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    PRIMARY KEY (library, version)
);
INSERT INTO "versions" VALUES('geotell','0.3.0','2026-12-30 09:23:17');
INSERT INTO "versions" VALUES('python','3.11.7','2026-12-30 09:23:17');
INSERT INTO "versions" VALUES('pydantic-ai-slim','2.82.0','2026-12-30 09:23:17');
INSERT INTO "versions" VALUES('openai','3.76.1','2026-12-30 09:23:17');
INSERT INTO "versions" VALUES('anthropic','2.25.0','2026-12-30 09:23:17');
INSERT INTO "versions" VALUES('google-genai','3.12.0','2026-12-30 09:23:17');
INSERT INTO "versions" VALUES('boto3','1.45.8','2026-12-30 09:23:17');
INSERT INTO "versions" VALUES('torch','2.13.0+cpu','2026-12-30 09:23:17');
INSERT INTO "versions" VALUES('transformers','5.27.1','2026-12-30 09:23:17');
INSERT INTO "versions" VALUES('peft','0.22.0','2026-12-30 09:23:17');
INSERT INTO "versions" VALUES('pillow','13.0.0','2026-12-30 09:23:17');
INSERT INTO "versions" VALUES('av','18.1.1','2026-12-30 09:23:17');
INSERT INTO "versions" VALUES('rapidocr','3.10.0','2026-12-30 09:23:17');
INSERT INTO "versions" VALUES('onnxruntime','1.32.0','2026-12-30 09:23:17');
CREATE INDEX unread ON attempts (key) WHERE outcome = 'unread';
COMMIT;
PRAGMA user_version = 3;
