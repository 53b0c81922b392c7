import polars as pl
import pytest
import xlsxwriter

from geotell.datasets.opening import open_dataset
from geotell.geo.point import Point
from geotell.support.errors import InputError
from geotell.tables.columns import FILE, GUESS, ID, REPLY, parse_column_options
from geotell.tables.reader import read_table, require_position

EXPECTED = [("007", -22.56, 17.08, "NA"), ("8", 48.5, -2.25, "FR")]
HEAD = "id,lat,lon,country\n"
ROWS = "007,-22.56,17.08,NA\n8,48.5,-2.25,FR\n"
SAVED_AS = {
    "clean.csv": HEAD + ROWS,
    "mark-and-crlf.csv": "\ufeff" + (HEAD + ROWS).replace("\n", "\r\n"),
    "old-mac.csv": (HEAD + ROWS).replace("\n", "\r"),
    "tabs.txt": (HEAD + ROWS).replace(",", "\t"),
    "german.csv": "sep=;\nID;Breite;Länge;Country\n007;-22,56;17,08;NA\n8;48,5;-2,25;FR\n",
    "order.csv": "COUNTRY, Lng, Latitude (°), IMG_ID\nNA, 17.08, -22.56, 007\nFR, -2.25, 48.5, 8",
    "titled.csv": f"Photos: id, lat\nMade in May,,,\n\n{HEAD}{ROWS}",
    "gaps.csv": f"{HEAD},,,\n007,-22.56,17.08,NA,,\n\n# second day\n8,48.5,-2.25,FR\n\n",
    "units.csv": f"{HEAD},(°N),deg,-\n{ROWS}",
    "pasted.csv": f"```csv\n{HEAD}{ROWS}```\n",
    "markdown.txt": f"{HEAD}---,--:,--:,---\n{ROWS}".replace(",", " | "),
    "pasted.jsonl": '```json\n// in May\n{"id": "007", "gps": "-22.56, 17.08", "country": "NA"}\n'
    '{"id": 8, "gps": "48.5, -2.25", "country": "FR"}\n```',
    "joined.csv": f"{HEAD}007,-22.56,17.08,NA\n\ufeff{HEAD}8,48.5,-2.25,FR\n",
    "summary.csv": f"{HEAD}{ROWS}\nmean error,share,x,y\n3.5,0.5,1,2\n",
    "total.csv": f"{HEAD}{ROWS}Total,2,,\n",
    "typed.csv": f'{HEAD}="007",22.56° S,17°04\'48"E,NA\n8,N 48.5,−2.25,FR\n',
    "one-cell.csv": 'id,GPS,country\n007,"-22.56, 17.08",NA\n8,48.5N 2.25W,FR\n',
    "lon-first.csv": 'id,lon/lat,country\n007,"17.08,-22.56",NA\n8,"-2.25,48.5",FR\n',
    "lines.jsonl": '{"id": "007", "lat": -22.56, "lon": "17.08", "country": "NA"}\n\n'
    '{"country": "FR", "id": 8, "lat": 48.5, "lon": -2.25, "tags": [1]}',
    "nested.json": '[{"id": "007", "gps": {"lat": -22.56, "lng": 17.08}, "country": "NA"},\n'
    '{"id": 8, "gps": {"lat": 48.5, "lng": -2.25}, "country": "FR"}]',
}


def contents(path, **options):
    return [
        (sample.id, round(sample.position.lat, 9), round(sample.position.lon, 9), sample.country)
        for sample in open_dataset(path, **options).samples
    ]


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_table_as_people_save_it(name, write):
    assert contents(write(name, SAVED_AS[name])) == EXPECTED


def test_parquet_with_embedded_images(tmp_path):
    frame = pl.DataFrame(EXPECTED, schema=["id", "lat", "lon", "country"], orient="row")
    path = tmp_path / "part[1].parquet"
    frame.with_columns(image=pl.struct(bytes=pl.lit(b"\xff\xd8"))).write_parquet(path)
    assert contents(path) == EXPECTED


def test_a_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    def save(rows):
        with xlsxwriter.Workbook(tmp_path / "m.xlsx") as book:
            book.add_worksheet("About").write(0, 0, "Field trip")
            book.add_worksheet("Empty")
            sheet = book.add_worksheet()
            sheet.write(1, 1, "Photos")
            for number, row in enumerate([("ID", "Lat", "Long", "Country"), *rows], start=3):
                sheet.write_row(number, 1, row)
        return tmp_path / "m.xlsx"

    long_id = (1105240373293389, 48.123456789, 2.0, "FR")
    assert contents(save([*EXPECTED, long_id])) == [*EXPECTED, (str(long_id[0]), *long_id[1:])]
    with pytest.raises(InputError, match="row 5: latitude 'north'"):
        contents(save([("a", "north", 2, "")]))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.csv", "", "is empty"),
        ("m.csv", HEAD, "no rows"),
        ("m.csv", "file,lat\na.jpg,1\n", "no 'lon' column. Its headings are: file, lat"),
        ("m.csv", "name,lat,lon\na,1,2\n", "--column file=HEADING"),
        ("m.csv", f"{HEAD}{ROWS}\n9,x,2,\n", "row 5: latitude 'x' is not a number"),
        ("m.csv", f"{HEAD}{ROWS}9,,2,\n", "row 4: the latitude is empty"),
        ("m.csv", f"{HEAD}{ROWS}\nb.jpg,,,\n", "row 5: the latitude is empty"),
        ("m.csv", f"{HEAD}9,139.7,35.7,JP\n", "row 2: .* may be swapped"),
        ("m.csv", f"{HEAD}{ROWS}007,1,2,\n", "row 4: the id '007' is already in row 2"),
        ("m.csv", f"{HEAD}1.10524E+15,1,2,\n", "row 2: a spreadsheet has rounded"),
        ("m.csv", f"{HEAD}9,48,5,2,25,FR\n", "row 2: 6 cells under 4 headings"),
        ("m.csv", f'{HEAD}9,1,2,"FR\n{ROWS}', "row 2: a quotation mark"),
        ("m.csv", "id,lat,latitude,lon\na,1,2,3\n", "'lat' and 'latitude' .* --column lat="),
        ("m.csv", f"{HEAD}é,1,2,\n".encode("cp1252"), "not UTF-8"),
        ("m.jsonl", '{"id": 1}\n\n{"id": \n', "row 3: not valid JSON"),
        ("m.jsonl", '{"id": 1}\n7\n', "row 2: expected a JSON object"),
        ("m.xlsx", "not a workbook", "cannot be read as a spreadsheet"),
        ("m.parquet", "not parquet at all", "cannot be read as Parquet"),
    ],
)
def test_bad_input_names_the_file_the_row_and_the_cause(name, content, message, write):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        open_dataset(write(name, content))


def test_columns_can_be_named(write):
    path = write("m.csv", "Trip\nNr,lat,Nord,Ost,country\n007,x,-22.56,17.08,NA\n8,x,48.5,-2.25,FR")
    columns = parse_column_options(["id=nr", "LAT=Nord", "lon = Ost"])
    assert contents(path, columns=columns) == EXPECTED
    with pytest.raises(InputError, match="no column 'Süd'"):
        open_dataset(path, columns=columns | {"lat": "Süd"})
    with pytest.raises(InputError, match="no role 'height'"):
        open_dataset(path, columns={"height": "Nord"})
    with pytest.raises(InputError, match="ROLE=HEADING"):
        parse_column_options(["Nord"])


def test_truth_and_guess_are_told_apart(write):
    path = write("m.csv", "id,lat,lon,true_lat,true_lon\na,1,2,3,4\n")
    table = read_table(path, [ID, *GUESS])
    assert [require_position(table, GUESS).read(row) for row in table] == [Point(1, 2)]
    assert open_dataset(path).samples[0].position == Point(3, 4)


def test_a_reply_keeps_its_lines_and_its_nesting(write):
    text = read_table(write("r.csv", 'id,reply\na,"one;\n\n""two"""\nb,x\n'), [ID, REPLY])
    assert [(row.number, row.cells[1]) for row in text] == [(2, 'one;\n\n"two"'), (3, "x")]
    nested = read_table(write("r.jsonl", '{"id": 1, "reply": {"lat": 1.5}}'), [ID, REPLY])
    assert [row[nested.require(REPLY)] for row in nested] == ['{"lat": 1.5}']


@pytest.mark.parametrize(
    ("pattern", "sizes"),
    [
        ("replies/imageo/*.jsonl", {271}),
        ("replies/jay2025/[!t]*", {801, 1602}),
        ("replies/priv-loc/[!t]*", {237}),
    ],
)
def test_every_published_file_of_replies_opens(pattern, sizes, shared_data):
    tables = [read_table(path, [FILE, REPLY]) for path in shared_data.glob(pattern)]
    assert {len(table) for table in tables} == sizes
    assert all(table.find(FILE) and table.find(REPLY) for table in tables)


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("tables/im2gps3k_places365.csv", 2997),
        ("tables/im2gps3k_isn_predictions.csv", 2997),
        ("tables/osv5m_scored.csv", 50),
        ("replies/imageo/truth.csv", 270),
        ("replies/jay2025/truth.csv", 1602),
        ("replies/priv-loc/truth.csv", 237),
    ],
)
def test_every_published_truth_opens(name, size, shared_data):
    assert len(open_dataset(shared_data / name).samples) == size


def test_a_stray_cell_is_named_and_a_stray_format_is_harmless(tmp_path):
    def save(far_value):
        with xlsxwriter.Workbook(tmp_path / "m.xlsx") as book:
            sheet = book.add_worksheet()
            for number, row in enumerate([HEAD.strip().split(","), *EXPECTED]):
                sheet.write_row(number, 0, row)
            sheet.write("XFD1048576", far_value, book.add_format({"bold": True}))
        return tmp_path / "m.xlsx"

    assert contents(save(None)) == EXPECTED
    with pytest.raises(InputError, match="column XFD and row 1048576"):
        open_dataset(save("x"))


def test_a_huge_cell_is_named(write, monkeypatch):
    monkeypatch.setattr("geotell.tables.formats._LONGEST_HEADER", 100)
    monkeypatch.setattr("geotell.tables.formats._LONGEST_CELL", 1000)
    with pytest.raises(InputError, match="row 4: a cell has over 1,000 characters"):
        open_dataset(write("m.csv", f"{HEAD}{ROWS}9,1,2,{'x' * 1001}\n"))


def test_json_of_any_depth_is_read_or_refused(write):
    def outcome(depth):
        path = write("m.jsonl", f'{{"id": 1, "lat": 1, "lon": 2, "x": {"[" * depth}{"]" * depth}}}')
        try:
            return len(open_dataset(path).samples)
        except InputError as error:
            return "row 1" in str(error) and "refused"

    assert set(map(outcome, [10, *range(850, 1000), 100_000])) == {1, "refused"}
    write("m.settings.json", "[" * 100_000)
    with pytest.raises(InputError, match="not valid JSON"):
        open_dataset(write("m.csv", HEAD + ROWS))
