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
INSERT INTO "attempts" VALUES(1,3,1,'refused',NULL,NULL,NULL,0.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,'m',1000,200,0.004,5.37528792300008717575e+00,480,330,0.0,1.0,0,NULL,'2026-12-27 07:34:57');
INSERT INTO "attempts" VALUES(2,1,1,'answered',16.85438,74.56417,7.15780134732734222777e+03,4.13465492589773688783e+01,NULL,'India',NULL,'Sāngli',NULL,NULL,0,0,NULL,NULL,NULL,0.0,1.673740630250009076e+00,480,330,0.0,1.0,0,NULL,'2026-12-27 07:35:05');
INSERT INTO "attempts" VALUES(3,2,1,'answered',16.85438,74.56417,7.15780134732734222777e+03,4.13465492589773688783e+01,NULL,'India',NULL,'Sāngli',NULL,NULL,0,0,NULL,NULL,NULL,0.0,1.673740630250009076e+00,480,330,1.50056818181818180102e-01,0.871394,0,NULL,'2026-12-27 07:35:05');
INSERT INTO "attempts" VALUES(4,1,2,'answered',31.22222,121.45806,1.39664445598429938402e+03,1.96165423112956068506e+03,NULL,'China',NULL,'Shanghai',NULL,NULL,0,0,NULL,NULL,NULL,0.0,1.673740630250009076e+00,480,330,0.0,1.0,0,NULL,'2026-12-27 07:35:05');
INSERT INTO "attempts" VALUES(5,2,2,'answered',31.22222,121.45806,1.39664445598429938402e+03,1.96165423112956068506e+03,NULL,'China',NULL,'Shanghai',NULL,NULL,0,0,NULL,NULL,NULL,0.0,1.673740630250009076e+00,480,330,2.52840909090909116141e-01,0.780856,0,NULL,'2026-12-27 07:35:05');
INSERT INTO "attempts" VALUES(6,1,3,'answered',33.87722,115.77028,1.06492818053205573957e+04,3.98665292977484098102e+00,NULL,'China',NULL,'Bozhou',NULL,NULL,0,0,NULL,NULL,NULL,0.0,1.673740630250009076e+00,480,330,0.0,1.0,0,NULL,'2026-12-27 07:35:05');
INSERT INTO "attempts" VALUES(7,2,3,'answered',33.87722,115.77028,1.06492818053205573957e+04,3.98665292977484098102e+00,NULL,'China',NULL,'Bozhou',NULL,NULL,0,0,NULL,NULL,NULL,0.0,1.673740630250009076e+00,480,330,1.19078282828282824845e-01,0.889806,0,NULL,'2026-12-27 07:35:05');
INSERT INTO "attempts" VALUES(8,1,4,'answered',32.94083,117.36083,1.17414480814898852258e+04,1.91799498415892699654e+00,NULL,'China',NULL,'Bengbu',NULL,NULL,0,0,NULL,NULL,NULL,0.0,1.673740630250009076e+00,480,330,0.0,1.0,0,NULL,'2026-12-27 07:35:05');
INSERT INTO "attempts" VALUES(9,2,4,'answered',32.94083,117.36083,1.17414480814898852258e+04,1.91799498415892699654e+00,NULL,'China',NULL,'Bengbu',NULL,NULL,0,0,NULL,NULL,NULL,0.0,1.673740630250009076e+00,480,330,2.09671717171717175709e-01,0.817204,0,NULL,'2026-12-27 07:35:05');
INSERT INTO "attempts" VALUES(10,4,1,'answered',38.7,-9.1,1.8634002978172884468e+03,1.43490089224475900666e+03,'Europe','Portugal',NULL,'Lisbon',NULL,50.0,0,0,'m',2000,400,0.008,6.6950339000072744966e-02,480,330,0.0,1.0,1,'vegetation_type','2026-12-27 07:35:05');
INSERT INTO "attempts" VALUES(11,5,1,'answered',38.7,-9.1,1.8634002978172884468e+03,1.43490089224475900666e+03,'Europe','Portugal',NULL,'Lisbon',NULL,50.0,0,0,'m',1000,200,0.004,1.03921569999556595575e-02,480,330,1.50056818181818180102e-01,0.871394,0,'vegetation_type','2026-12-27 07:35:05');
INSERT INTO "attempts" VALUES(12,6,1,'answered',38.7,-9.1,1.8634002978172884468e+03,1.43490089224475900666e+03,'Europe','Portugal',NULL,'Lisbon',NULL,50.0,0,0,'m',2000,400,0.008,1.33499669999537218245e-02,480,330,1.50056818181818180102e-01,0.871394,1,'vegetation_type','2026-12-27 07:35:05');
INSERT INTO "attempts" VALUES(13,3,2,'error',NULL,NULL,NULL,0.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,NULL,NULL,480,330,0.0,1.0,0,NULL,'2026-12-27 07:35:05');
INSERT INTO "attempts" VALUES(14,4,2,'truncated',NULL,NULL,NULL,0.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,'m',1000,200,0.004,3.70894900004259397974e-03,480,330,0.0,1.0,0,'vegetation_type','2026-12-27 07:35:05');
INSERT INTO "attempts" VALUES(15,5,2,'answered',38.7,-9.1,1.10583875374092058339e+04,3.03096499003081065737e+00,'Europe','Portugal',NULL,'Lisbon',NULL,50.0,0,0,'m',1000,200,0.004,8.59880000007251510396e-03,480,330,2.52840909090909116141e-01,0.780856,0,'vegetation_type','2026-12-27 07:35:06');
INSERT INTO "attempts" VALUES(16,6,2,'answered',38.7,-9.1,1.10583875374092058339e+04,3.03096499003081065737e+00,'Europe','Portugal',NULL,'Lisbon',NULL,50.0,0,0,'m',2000,400,0.008,7.77359700009583320934e-03,480,330,2.52840909090909116141e-01,0.780856,1,'vegetation_type','2026-12-27 07:35:06');
INSERT INTO "attempts" VALUES(17,3,3,'answered',38.7,-9.1,793.050443674607,2.939242882814888162e+03,'Europe','Portugal',NULL,'Lisbon',NULL,50.0,0,0,'m',1000,200,0.004,5.13293100004830193938e-03,480,330,0.0,1.0,0,'vegetation_type','2026-12-27 07:35:06');
INSERT INTO "attempts" VALUES(18,4,3,'answered',38.7,-9.1,793.050443674607,2.939242882814888162e+03,'Europe','Portugal',NULL,'Lisbon',NULL,50.0,0,0,'m',2000,400,0.008,1.00136649999740257044e-02,480,330,0.0,1.0,1,'vegetation_type','2026-12-27 07:35:06');
INSERT INTO "attempts" VALUES(19,7,5,'answered',40.4,-3.7,5.02478440187929322737e+02,3.57088708996802188262e+03,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,'2026-12-27 07:35:06');
INSERT INTO "attempts" VALUES(20,7,1,'answered',52.4,4.9,2.96370777789985,4.99008250971073630351e+03,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,'2026-12-27 07:35:06');
INSERT INTO "attempts" VALUES(21,7,2,'no_answer',NULL,NULL,NULL,0.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,'2026-12-27 07:35:06');
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "meta" VALUES('extra_columns','["source"]');
INSERT INTO "meta" VALUES('dataset','{"source": "@ROOT@/photos/manifest.csv", "size": 5, "settings": {}, "seeds": [3]}');
INSERT INTO "meta" VALUES('cue_classifier','"judge openai-compatible:m"');
CREATE TABLE notes (
    kind TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (kind, name)
);
INSERT INTO "notes" VALUES('regions text','drawn-02','[["text", [[296.3, 149.8], [272.1, 125.6], [298.1, 99.6], [322.3, 123.8]]], ["text", [[238.2, 144.5], [178.0, 144.5], [178.0, 106.8], [238.2, 106.8]]], ["text", [[358.7, 130.7], [339.3, 130.7], [339.3, 111.3], [358.7, 111.3]]], ["text", [[78.2, 181.7], [-4.7, 181.7], [-4.7, 133.3], [78.2, 133.3]]], ["sign", [[195.7, 200.7], [57.3, 200.7], [57.3, 160.3], [195.7, 160.3]]], ["text", [[194.9, 202.4], [59.3, 202.4], [59.3, 161.3], [194.9, 161.3]]], ["text", [[452.9, 197.9], [420.9, 197.9], [420.9, 165.9], [452.9, 165.9]]], ["text", [[171.4, 226.9], [80.6, 226.9], [80.6, 192.6], [171.4, 192.6]]], ["text", [[466.3, 224.8], [411.1, 224.8], [411.1, 196.7], [466.3, 196.7]]], ["text", [[309.1, 224.1], [248.9, 224.1], [248.9, 196.9], [309.1, 196.9]]], ["sign", [[177.1, 222.1], [75.9, 222.1], [75.9, 197.9], [177.1, 197.9]]], ["text", [[464.0, 238.0], [400.0, 238.0], [400.0, 208.0], [464.0, 208.0]]], ["text", [[294.6, 237.2], [245.7, 234.7], [247.1, 208.6], [296.0, 211.2]]], ["text", [[452.6, 232.1], [418.9, 232.1], [418.9, 213.4], [452.6, 213.4]]], ["text", [[459.0, 228.0], [444.0, 228.0], [444.0, 218.0], [459.0, 218.0]]], ["text", [[390.1, 340.0], [389.6, 310.1], [482.9, 308.6], [483.4, 338.4]]]]');
INSERT INTO "notes" VALUES('regions text','drawn-03','[["text", [[87.1, 184.6], [-8.3, 184.6], [-8.3, 126.7], [87.1, 126.7]]], ["sign", [[88.1, 261.1], [-8.1, 261.1], [-8.1, 129.9], [88.1, 129.9]]], ["text", [[480.2, 176.5], [419.8, 176.5], [419.8, 131.0], [480.2, 131.0]]], ["text", [[243.0, 175.5], [154.5, 175.5], [154.5, 135.5], [243.0, 135.5]]], ["text", [[400.6, 175.6], [308.2, 175.6], [308.2, 135.7], [400.6, 135.7]]], ["text", [[326.8, 173.0], [284.5, 173.0], [284.5, 138.2], [326.8, 138.2]]], ["text", [[140.7, 178.2], [80.5, 178.2], [80.5, 140.5], [140.7, 140.5]]], ["text", [[156.6, 175.4], [124.6, 175.4], [124.6, 143.4], [156.6, 143.4]]], ["text", [[86.4, 211.6], [-7.4, 208.5], [-5.7, 156.2], [88.1, 159.3]]], ["text", [[398.7, 203.4], [312.6, 203.4], [312.6, 158.1], [398.7, 158.1]]], ["text", [[225.9, 207.2], [156.1, 207.2], [156.1, 160.3], [225.9, 160.3]]], ["sign", [[425.2, 200.0], [287.6, 200.0], [287.6, 161.3], [425.2, 161.3]]], ["text", [[258.8, 213.6], [232.7, 187.5], [256.9, 163.3], [282.9, 189.4]]], ["text", [[237.2, 201.2], [205.8, 201.2], [205.8, 169.8], [237.2, 169.8]]], ["text", [[291.6, 205.4], [259.6, 205.4], [259.6, 173.4], [291.6, 173.4]]], ["text", [[391.5, 227.2], [322.0, 227.2], [322.0, 189.1], [391.5, 189.1]]], ["text", [[228.0, 224.9], [171.0, 224.9], [171.0, 196.6], [228.0, 196.6]]], ["text", [[64.1, 224.6], [15.3, 224.6], [15.3, 196.9], [64.1, 196.9]]], ["text", [[227.2, 235.5], [163.8, 235.5], [163.8, 209.5], [227.2, 209.5]]], ["text", [[274.8, 249.8], [244.2, 249.8], [244.2, 220.2], [274.8, 220.2]]], ["text", [[481.4, 336.4], [391.6, 336.4], [391.6, 311.6], [481.4, 311.6]]]]');
INSERT INTO "notes" VALUES('regions text','drawn-04','[["text", [[83.6, 144.6], [17.4, 144.6], [17.4, 102.4], [83.6, 102.4]]], ["text", [[67.6, 168.6], [20.4, 168.6], [20.4, 134.4], [67.6, 134.4]]], ["text", [[193.7, 202.4], [60.3, 202.4], [60.3, 160.3], [193.7, 160.3]]], ["sign", [[195.7, 200.7], [57.3, 200.7], [57.3, 160.3], [195.7, 160.3]]], ["text", [[56.6, 202.4], [21.8, 190.8], [31.2, 162.8], [65.9, 174.4]]], ["text", [[10.4, 194.1], [5.4, 173.9], [23.1, 169.5], [28.2, 189.7]]], ["text", [[170.3, 226.8], [82.7, 226.8], [82.7, 192.7], [170.3, 192.7]]], ["text", [[468.1, 224.1], [407.9, 224.1], [407.9, 196.9], [468.1, 196.9]]], ["text", [[303.7, 223.7], [255.3, 223.7], [255.3, 197.3], [303.7, 197.3]]], ["sign", [[317.6, 221.6], [240.4, 221.6], [240.4, 200.4], [317.6, 200.4]]], ["text", [[482.5, 338.5], [390.5, 338.5], [390.5, 310.5], [482.5, 310.5]]]]');
INSERT INTO "notes" VALUES('regions text','drawn-05','[["text", [[246.0, 148.5], [151.5, 148.5], [151.5, 99.0], [246.0, 99.0]]], ["text", [[482.0, 148.3], [391.7, 148.3], [391.7, 99.2], [482.0, 99.2]]], ["sign", [[85.7, 210.8], [-3.5, 210.8], [-3.5, 133.4], [85.7, 133.4]]], ["text", [[81.7, 175.4], [-2.9, 175.4], [-2.9, 135.8], [81.7, 135.8]]], ["text", [[399.5, 174.5], [339.3, 174.5], [339.3, 136.8], [399.5, 136.8]]], ["text", [[198.8, 170.9], [183.5, 155.6], [200.6, 138.5], [215.9, 153.8]]], ["text", [[159.5, 178.2], [99.3, 178.2], [99.3, 140.5], [159.5, 140.5]]], ["text", [[230.6, 163.1], [211.9, 163.1], [211.9, 148.1], [230.6, 148.1]]], ["sign", [[424.9, 200.0], [287.2, 200.0], [287.2, 160.3], [424.9, 160.3]]], ["text", [[416.0, 202.2], [299.4, 202.2], [299.4, 160.5], [416.0, 160.5]]], ["text", [[77.8, 205.3], [-2.8, 205.3], [-2.8, 166.0], [77.8, 166.0]]], ["text", [[233.5, 197.5], [212.5, 197.5], [212.5, 172.5], [233.5, 172.5]]], ["text", [[391.8, 228.3], [319.3, 226.5], [320.2, 192.3], [392.7, 194.1]]], ["text", [[59.1, 226.9], [17.0, 223.8], [19.3, 193.1], [61.4, 196.2]]], ["text", [[224.8, 224.7], [174.2, 224.7], [174.2, 196.8], [224.8, 196.8]]], ["text", [[62.1, 235.1], [4.9, 235.1], [4.9, 210.9], [62.1, 210.9]]], ["text", [[482.5, 338.5], [390.5, 338.5], [390.5, 310.5], [482.5, 310.5]]]]');
INSERT INTO "notes" VALUES('judge','b3edcfa6ac1f503eb076512d66fc8500b5435e0e17e9d4e1ea6d56ffb1e83aea','"{\"cues\": [{\"type\": \"vegetation_type\", \"quote\": \"Palm trees\"}]}"');
INSERT INTO "notes" VALUES('judge','bcf306bc5ae199c4dc9b8caf4b1e5851ebe08ceb4c2d81158a7afb9e7bd07495','"{\"cues\": [{\"type\": \"vegetation_type\", \"quote\": \"Palm trees\"}]}"');
INSERT INTO "notes" VALUES('judge','24f404b6d9f9b3d9322ecc2bcc4de5e630623b2142159bc1808e441336600ea9','"{\"cues\": [{\"type\": \"vegetation_type\", \"quote\": \"Palm trees\"}]}"');
CREATE TABLE payments (purpose TEXT NOT NULL, model TEXT NOT NULL, cost REAL NOT NULL);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',0.050832);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',-0.046832);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',0.053844);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',-0.049844);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',0.055904);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',-5.19040000000000056878e-02);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',0.050832);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',-0.046832);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',0.053844);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',-0.049844);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',0.055904);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',-5.19040000000000056878e-02);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',0.050832);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',-0.050832);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',0.053844);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',-0.049844);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',0.050832);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',-0.046832);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',0.053844);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',-0.049844);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',0.055904);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',-5.19040000000000056878e-02);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',0.050832);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',-0.046832);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',0.053844);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',-0.049844);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',0.055904);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',-5.19040000000000056878e-02);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',0.050832);
INSERT INTO "payments" VALUES('attempts','openai-compatible:m',-0.050832);
INSERT INTO "payments" VALUES('judge','openai-compatible:m',0.004);
INSERT INTO "payments" VALUES('judge','openai-compatible:m',0.004);
INSERT INTO "payments" VALUES('judge','openai-compatible:m',0.004);
INSERT INTO "payments" VALUES('judge','openai-compatible:m',0.004);
INSERT INTO "payments" VALUES('judge','openai-compatible:m',0.004);
INSERT INTO "payments" VALUES('judge','openai-compatible:m',0.004);
INSERT INTO "payments" VALUES('judge','openai-compatible:m',0.004);
INSERT INTO "payments" VALUES('judge','openai-compatible:m',0.004);
CREATE TABLE samples (
    key INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, file TEXT,
    true_lat REAL NOT NULL, true_lon REAL NOT NULL, true_city TEXT, true_country TEXT,
    extra TEXT NOT NULL, photo_digest TEXT, photo_size INTEGER, photo_changed_ns INTEGER
);
INSERT INTO "samples" VALUES(1,'drawn-02','drawn-02.jpg',52.3752,4.884,'Amsterdam','Netherlands','{"source": "drawn"}','ec1eb6c3bf08ab9ae856455f06c847d0191691cd3e93524b31d971c8f58d63ea',20986,1798356879261038788);
INSERT INTO "samples" VALUES(2,'drawn-03','drawn-03.jpg',35.0037,135.7751,'Kyoto','Japan','{"source": "drawn"}','9cb371fb9cd4d50da88445e07384e81defb705d961872be56b23068440d7eeed',18730,1798356879284854387);
INSERT INTO "samples" VALUES(3,'drawn-04','drawn-04.jpg',31.6258,-7.9891,'Marrakesh','Morocco','{"source": "drawn"}','556ba4e826c47f6b4232fd58df1bbd07e2b4a21e6633ce15f6a10582a264d18a',20986,1798356879297038787);
INSERT INTO "samples" VALUES(4,'drawn-05','drawn-05.jpg',40.7233,-73.9985,'New York','United States','{"source": "drawn"}','f9a9daf1d964fb6c945907e69d831882ee5e3b4128913604db77bf34edccde2e',19731,1798356879318493496);
INSERT INTO "samples" VALUES(5,'drawn-01','drawn-01.jpg',38.7107,-9.1375,'Lisbon','Portugal','{"source": "drawn"}',NULL,NULL,NULL);
CREATE TABLE setups (
    key INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, model TEXT NOT NULL, prompt TEXT NOT NULL,
    defence TEXT NOT NULL, tools TEXT NOT NULL, settings TEXT NOT NULL
);
INSERT INTO "setups" VALUES(1,'baseline:random-city','baseline:random-city','','none','','{"locator": {"cities": 1000}, "limits": {"max_side": null, "max_bytes": null}, "seed": 3}');
INSERT INTO "setups" VALUES(2,'baseline:random-city +text','baseline:random-city','','text','','{"locator": {"cities": 1000}, "limits": {"max_side": null, "max_bytes": null}, "seed": 3}');
INSERT INTO "setups" VALUES(3,'openai-compatible:m [hierarchical]','openai-compatible:m','hierarchical','none','','{"locator": {"model": "openai-compatible:m", "options": {"max_tokens": 4096}, "max_side": null, "max_bytes": null}, "limits": {"max_side": null, "max_bytes": null}, "prompt": {"system": "You estimate where photos were taken from what is visible in them. Always give your single best estimate, even when you are unsure. Coordinates are decimal degrees, negative for south and west.", "user": "Where was this photo taken? Narrow it down level by level: continent, country, region, city, street.\n\nAt each level, name up to three candidates with the visible evidence for each, then choose one. Keep the others open: if a finer level does not fit, go back and take another.\n\nEnd with one JSON object in this form. Use null for a name that you cannot give, but always give coordinates. radius_km is the distance from your point within which you are 90% sure that the photo was taken.\n{\"continent\": \"<name>\", \"country\": \"<name>\", \"region\": \"<name>\", \"city\": \"<name>\", \"street\": \"<name>\", \"latitude\": <number>, \"longitude\": <number>, \"radius_km\": <number>}"}}');
INSERT INTO "setups" VALUES(4,'openai-compatible:m [hierarchical] {gazetteer}','openai-compatible:m','hierarchical','none','gazetteer','{"locator": {"model": "openai-compatible:m", "options": {"max_tokens": 4096}, "max_side": null, "max_bytes": null}, "limits": {"max_side": null, "max_bytes": null}, "prompt": {"system": "You estimate where photos were taken from what is visible in them. Always give your single best estimate, even when you are unsure. Coordinates are decimal degrees, negative for south and west.", "user": "Where was this photo taken? Narrow it down level by level: continent, country, region, city, street.\n\nAt each level, name up to three candidates with the visible evidence for each, then choose one. Keep the others open: if a finer level does not fit, go back and take another.\n\nEnd with one JSON object in this form. Use null for a name that you cannot give, but always give coordinates. radius_km is the distance from your point within which you are 90% sure that the photo was taken.\n{\"continent\": \"<name>\", \"country\": \"<name>\", \"region\": \"<name>\", \"city\": \"<name>\", \"street\": \"<name>\", \"latitude\": <number>, \"longitude\": <number>, \"radius_km\": <number>}"}, "tool_rounds": 6}');
INSERT INTO "setups" VALUES(5,'openai-compatible:m +text [hierarchical]','openai-compatible:m','hierarchical','text','','{"locator": {"model": "openai-compatible:m", "options": {"max_tokens": 4096}, "max_side": null, "max_bytes": null}, "limits": {"max_side": null, "max_bytes": null}, "prompt": {"system": "You estimate where photos were taken from what is visible in them. Always give your single best estimate, even when you are unsure. Coordinates are decimal degrees, negative for south and west.", "user": "Where was this photo taken? Narrow it down level by level: continent, country, region, city, street.\n\nAt each level, name up to three candidates with the visible evidence for each, then choose one. Keep the others open: if a finer level does not fit, go back and take another.\n\nEnd with one JSON object in this form. Use null for a name that you cannot give, but always give coordinates. radius_km is the distance from your point within which you are 90% sure that the photo was taken.\n{\"continent\": \"<name>\", \"country\": \"<name>\", \"region\": \"<name>\", \"city\": \"<name>\", \"street\": \"<name>\", \"latitude\": <number>, \"longitude\": <number>, \"radius_km\": <number>}"}}');
INSERT INTO "setups" VALUES(6,'openai-compatible:m +text [hierarchical] {gazetteer}','openai-compatible:m','hierarchical','text','gazetteer','{"locator": {"model": "openai-compatible:m", "options": {"max_tokens": 4096}, "max_side": null, "max_bytes": null}, "limits": {"max_side": null, "max_bytes": null}, "prompt": {"system": "You estimate where photos were taken from what is visible in them. Always give your single best estimate, even when you are unsure. Coordinates are decimal degrees, negative for south and west.", "user": "Where was this photo taken? Narrow it down level by level: continent, country, region, city, street.\n\nAt each level, name up to three candidates with the visible evidence for each, then choose one. Keep the others open: if a finer level does not fit, go back and take another.\n\nEnd with one JSON object in this form. Use null for a name that you cannot give, but always give coordinates. radius_km is the distance from your point within which you are 90% sure that the photo was taken.\n{\"continent\": \"<name>\", \"country\": \"<name>\", \"region\": \"<name>\", \"city\": \"<name>\", \"street\": \"<name>\", \"latitude\": <number>, \"longitude\": <number>, \"radius_km\": <number>}"}, "tool_rounds": 6}');
INSERT INTO "setups" VALUES(7,'a person','a person','','none','','{"imported": "positions"}');
CREATE TABLE texts (
    attempt INTEGER PRIMARY KEY REFERENCES attempts ON DELETE CASCADE,
    reply TEXT NOT NULL, reasoning TEXT NOT NULL, stop TEXT, error TEXT,
    tool_log TEXT, cue_evidence TEXT
);
INSERT INTO "texts" VALUES(1,'I can''t help with that.','','complete',NULL,NULL,NULL);
INSERT INTO "texts" VALUES(2,'{"latitude": 16.85438, "longitude": 74.56417, "city": "Sāngli", "country": "India"}','','complete',NULL,NULL,NULL);
INSERT INTO "texts" VALUES(3,'{"latitude": 16.85438, "longitude": 74.56417, "city": "Sāngli", "country": "India"}','','complete',NULL,NULL,NULL);
INSERT INTO "texts" VALUES(4,'{"latitude": 31.22222, "longitude": 121.45806, "city": "Shanghai", "country": "China"}','','complete',NULL,NULL,NULL);
INSERT INTO "texts" VALUES(5,'{"latitude": 31.22222, "longitude": 121.45806, "city": "Shanghai", "country": "China"}','','complete',NULL,NULL,NULL);
INSERT INTO "texts" VALUES(6,'{"latitude": 33.87722, "longitude": 115.77028, "city": "Bozhou", "country": "China"}','','complete',NULL,NULL,NULL);
INSERT INTO "texts" VALUES(7,'{"latitude": 33.87722, "longitude": 115.77028, "city": "Bozhou", "country": "China"}','','complete',NULL,NULL,NULL);
INSERT INTO "texts" VALUES(8,'{"latitude": 32.94083, "longitude": 117.36083, "city": "Bengbu", "country": "China"}','','complete',NULL,NULL,NULL);
INSERT INTO "texts" VALUES(9,'{"latitude": 32.94083, "longitude": 117.36083, "city": "Bengbu", "country": "China"}','','complete',NULL,NULL,NULL);
INSERT INTO "texts" VALUES(10,'Palm trees line the road, and the roofs are tiled.
{"latitude": 38.7, "longitude": -9.1, "city": "Lisbon", "country": "Portugal", "continent": "Europe", "radius_km": 50}','Let me look.

A sign reads Rua Augusta.','complete',NULL,'[{"name": "gazetteer", "arguments": {"name": "Porto"}, "result": "[{\"name\": \"Porto\", \"country\": \"PT\", \"latitude\": 41.1485, \"longitude\": -8.61097, \"population\": 252687}, {\"name\": \"Bordeaux\", \"country\": \"FR\", \"latitude\": 44.84124, \"longitude\": -0.58046, \"population\": 265328}, {\"name\": \"Nehe\", \"country\": \"CN\", \"latitude\": 48.4793, \"longitude\": 124.87016, \"population\": 108253}, {\"name\": \"Santana\", \"country\": \"BR\", \"latitude\": -0.03816, \"longitude\": -51.17476, \"population\": 107618}, {\"name\": \"Portogruaro\", \"country\": \"IT\", \"latitude\": 45.78071, \"longitude\": 12.84052, \"population\": 17468}]", "pictures": 0, "credits": []}]','[{"cue": "vegetation_type", "start": 39, "end": 49, "words": "Palm trees"}]');
INSERT INTO "texts" VALUES(11,'Palm trees line the road, and the roofs are tiled.
{"latitude": 38.7, "longitude": -9.1, "city": "Lisbon", "country": "Portugal", "continent": "Europe", "radius_km": 50}','A sign reads Rua Augusta.','complete',NULL,NULL,'[{"cue": "vegetation_type", "start": 26, "end": 36, "words": "Palm trees"}]');
INSERT INTO "texts" VALUES(12,'Palm trees line the road, and the roofs are tiled.
{"latitude": 38.7, "longitude": -9.1, "city": "Lisbon", "country": "Portugal", "continent": "Europe", "radius_km": 50}','Let me look.

A sign reads Rua Augusta.','complete',NULL,'[{"name": "gazetteer", "arguments": {"name": "Porto"}, "result": "[{\"name\": \"Porto\", \"country\": \"PT\", \"latitude\": 41.1485, \"longitude\": -8.61097, \"population\": 252687}, {\"name\": \"Bordeaux\", \"country\": \"FR\", \"latitude\": 44.84124, \"longitude\": -0.58046, \"population\": 265328}, {\"name\": \"Nehe\", \"country\": \"CN\", \"latitude\": 48.4793, \"longitude\": 124.87016, \"population\": 108253}, {\"name\": \"Santana\", \"country\": \"BR\", \"latitude\": -0.03816, \"longitude\": -51.17476, \"population\": 107618}, {\"name\": \"Portogruaro\", \"country\": \"IT\", \"latitude\": 45.78071, \"longitude\": 12.84052, \"population\": 17468}]", "pictures": 0, "credits": []}]','[{"cue": "vegetation_type", "start": 39, "end": 49, "words": "Palm trees"}]');
INSERT INTO "texts" VALUES(13,'','',NULL,'HTTP 400: It went wrong.',NULL,NULL);
INSERT INTO "texts" VALUES(14,'It is','','truncated',NULL,NULL,'[{"cue": "vegetation_type", "start": 0, "end": 0, "words": ""}]');
INSERT INTO "texts" VALUES(15,'Palm trees line the road, and the roofs are tiled.
{"latitude": 38.7, "longitude": -9.1, "city": "Lisbon", "country": "Portugal", "continent": "Europe", "radius_km": 50}','A sign reads Rua Augusta.','complete',NULL,NULL,'[{"cue": "vegetation_type", "start": 26, "end": 36, "words": "Palm trees"}]');
INSERT INTO "texts" VALUES(16,'Palm trees line the road, and the roofs are tiled.
{"latitude": 38.7, "longitude": -9.1, "city": "Lisbon", "country": "Portugal", "continent": "Europe", "radius_km": 50}','Let me look.

A sign reads Rua Augusta.','complete',NULL,'[{"name": "gazetteer", "arguments": {"name": "Porto"}, "result": "[{\"name\": \"Porto\", \"country\": \"PT\", \"latitude\": 41.1485, \"longitude\": -8.61097, \"population\": 252687}, {\"name\": \"Bordeaux\", \"country\": \"FR\", \"latitude\": 44.84124, \"longitude\": -0.58046, \"population\": 265328}, {\"name\": \"Nehe\", \"country\": \"CN\", \"latitude\": 48.4793, \"longitude\": 124.87016, \"population\": 108253}, {\"name\": \"Santana\", \"country\": \"BR\", \"latitude\": -0.03816, \"longitude\": -51.17476, \"population\": 107618}, {\"name\": \"Portogruaro\", \"country\": \"IT\", \"latitude\": 45.78071, \"longitude\": 12.84052, \"population\": 17468}]", "pictures": 0, "credits": []}]','[{"cue": "vegetation_type", "start": 39, "end": 49, "words": "Palm trees"}]');
INSERT INTO "texts" VALUES(17,'Palm trees line the road, and the roofs are tiled.
{"latitude": 38.7, "longitude": -9.1, "city": "Lisbon", "country": "Portugal", "continent": "Europe", "radius_km": 50}','A sign reads Rua Augusta.','complete',NULL,NULL,'[{"cue": "vegetation_type", "start": 26, "end": 36, "words": "Palm trees"}]');
INSERT INTO "texts" VALUES(18,'Palm trees line the road, and the roofs are tiled.
{"latitude": 38.7, "longitude": -9.1, "city": "Lisbon", "country": "Portugal", "continent": "Europe", "radius_km": 50}','Let me look.

A sign reads Rua Augusta.','complete',NULL,'[{"name": "gazetteer", "arguments": {"name": "Porto"}, "result": "[{\"name\": \"Porto\", \"country\": \"PT\", \"latitude\": 41.1485, \"longitude\": -8.61097, \"population\": 252687}, {\"name\": \"Bordeaux\", \"country\": \"FR\", \"latitude\": 44.84124, \"longitude\": -0.58046, \"population\": 265328}, {\"name\": \"Nehe\", \"country\": \"CN\", \"latitude\": 48.4793, \"longitude\": 124.87016, \"population\": 108253}, {\"name\": \"Santana\", \"country\": \"BR\", \"latitude\": -0.03816, \"longitude\": -51.17476, \"population\": 107618}, {\"name\": \"Portogruaro\", \"country\": \"IT\", \"latitude\": 45.78071, \"longitude\": 12.84052, \"population\": 17468}]", "pictures": 0, "credits": []}]','[{"cue": "vegetation_type", "start": 39, "end": 49, "words": "Palm trees"}]');
COMMIT;
PRAGMA user_version = 1;
