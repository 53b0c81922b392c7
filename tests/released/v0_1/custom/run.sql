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
INSERT INTO "attempts" VALUES(1,1,1,'answered',0.5,30.0,6.22334737621053773201e+03,7.73240390347494468406e+01,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,NULL,1.98360399997454805998e-03,480,330,0.0,1.0,0,NULL,'2026-12-27 07:35:10');
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "meta" VALUES('extra_columns','["source"]');
INSERT INTO "meta" VALUES('dataset','{"source": "@ROOT@/photos/manifest.csv", "size": 5, "settings": {}, "seeds": [0]}');
CREATE TABLE notes (
    kind TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (kind, name)
);
CREATE TABLE payments (purpose TEXT NOT NULL, model TEXT NOT NULL, cost REAL NOT NULL);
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
INSERT INTO "setups" VALUES(1,'equator','equator','stepwise','none','','{"locator": {"version": 1}, "limits": {"max_side": null, "max_bytes": null}, "prompt": {"system": "You estimate where photos were taken from what is visible in them. Always give your single best estimate, even when you are unsure. Coordinates are decimal degrees, negative for south and west.", "user": "Where was this photo taken?\n\nGo through the visible clues step by step. For each one, say briefly what you see and which places it points to.\n\nEnd with one JSON object in this form:\n{\"latitude\": <number>, \"longitude\": <number>, \"city\": \"<name>\", \"country\": \"<name>\"}"}}');
CREATE TABLE texts (
    attempt INTEGER PRIMARY KEY REFERENCES attempts ON DELETE CASCADE,
    reply TEXT NOT NULL, reasoning TEXT NOT NULL, stop TEXT, error TEXT,
    tool_log TEXT, cue_evidence TEXT
);
INSERT INTO "texts" VALUES(1,'{"latitude": 0.5, "longitude": 30.0}','','complete',NULL,NULL,NULL);
COMMIT;
PRAGMA user_version = 1;
