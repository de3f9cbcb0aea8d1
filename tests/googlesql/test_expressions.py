"""Each case is an expression, with the value and type that BigQuery's reference gives it."""

import datetime as dt
import math
from decimal import Decimal as D

import duckdb
import pytest

from weir.googlesql.rules import TranslationError

DUCKDB_TYPES = {
    bool: "BOOLEAN",
    int: "BIGINT",
    float: "DOUBLE",
    D: "DECIMAL(38,9)",
    str: "VARCHAR",
    bytes: "BLOB",
    dt.date: "DATE",
    dt.time: "TIME",
}

ROW = """(select
    7 as i, 2.5 as f, numeric '2.5' as n, 'Köln' as s, date '2024-01-31' as d,
    datetime '2024-01-31 23:30:15.123456' as dt, timestamp '2024-01-31 23:30:15+00' as ts,
    [10, 20] as a, json '{"x": "é", "n": 1.5, "z": null, "l": [{"p": 1}, null], "v": [1, "b"]}' as j
)"""

ROWS = """unnest([
    struct(1 as i, numeric '0.000000001' as n, 0.5 as f, 'b' as s),
    struct(2, numeric '0.000000004', 1.0, null),
    struct(null, null, null, 'a')
])"""


def utc(*parts):
    return dt.datetime(*parts, tzinfo=dt.UTC)


NUMBERS = [
    ("nullif(i, 0.0)", 7.0),
    ("nullif(n, 0.0)", D("2.5")),
    ("(select is_nan(min(x)) from unnest([f, ieee_divide(0, 0)]) as x)", True),
    ("(select min(x) from unnest(['nan', 'a']) as x)", "a"),
    ("1", 1),
    ("-9223372036854775808", -(2**63)),
    ("0x1F", 31),
    ("2147483647 + 1", 2**31),
    ("100000 * 100000", 10**10),
    ("if(true, 1, 0)", 1),
    ("1.5", 1.5),
    ("1e3", 1000.0),
    ("0.1 + 0.2", 0.1 + 0.2),
    ("0.1 + 0.2 = 0.3", False),
    ("i / 2", 3.5),
    ("i * 0.1", 7 * 0.1),
    ("-i * -0.5", 3.5),
    ("n / nullif(i, 7)", None),
    ("cast('12345678901234567890.123456789' as numeric)", D("12345678901234567890.123456789")),
    ("cast(0.1 as numeric)", D("0.1")),
    ("n * n", D("6.25")),
    ("n * n * n * n * n * n", D("244.140625")),
    ("n * numeric '0.000000001'", D("0.000000003")),
    ("n * i", D("17.5")),
    ("n * f", 6.25),
    ("n * 0.1", D("0.25")),
    ("-0.1 * n", D("-0.25")),
    ("n + 0.1", D("2.6")),
    ("1.0 - n", D("-1.5")),
    ("n / 3", D("0.833333333")),
    ("-2 / (n + 0.5)", D("-0.666666667")),
    ("numeric '0.000000005' / 2", D("0.000000003")),
    ("numeric '12345678901234567.891' / 7", D("1763668414462081.127285714")),
    ("coalesce(n, 0.0)", D("2.5")),
    ("coalesce(i, 0.0)", 7.0),
    ("case when false then n else 0.1 end", D("0.1")),
    ("(select sum(x) from (select n as x union all select 0.1 union all select 1))", D("3.6")),
    ("(select sum(x) from (select 0.5 as x union all select i))", 7.5),
    ("nullif(n, 0.1)", D("2.5")),
    ("if(true, 0.5, 1)", 0.5),
    ("greatest(n, 3.5)", D("3.5")),
    ("greatest(i, null)", None),
    ("safe_divide(n, 2)", D("1.25")),
    ("safe_divide(i, 0)", None),
    ("safe_divide(n, 0)", None),
    ("safe_multiply(n, n)", D("6.25")),
    ("safe_add(9223372036854775807, i)", None),
    ("if(i = 7, 0, 1 / (i - 7))", 0.0),
    ("ieee_divide(1, 0)", math.inf),
    ("div(-i, 2)", -3),
    ("mod(-i, 2)", -1),
    ("mod(7, 2)", 1),
    ("abs(-1)", 1),
    ("pow(n, 2)", D("6.25")),
    ("pow(i, 2)", 49.0),
    ("round(f)", 3.0),
    ("round(i)", 7.0),
    ("round(-n)", D("-3")),
    ("round(n / 3, 2)", D("0.83")),
    ("round(n * 100, -2)", D("300")),
    ("trunc(n / 3, 2)", D("0.83")),
    ("trunc(2.3, 1)", 2.2),
    ("trunc(f, 1)", 2.5),
    ("floor(n)", D("2")),
    ("ceil(i)", 7.0),
    ("sign(-n)", D("-1")),
    ("numeric '40000000000000000000000.5' * n", D("100000000000000000000001.25")),
    ("numeric '10000000000000000000000' / 3", D("3333333333333333333333.333333333")),
    ("sqrt(numeric '123456789012345678.9')", D("351364182.882014425")),
    ("pow(numeric '123456789.123', 2)", D("15241578780560891.109129")),
    ("ln(n)", D("0.916290732")),
    ("log(8, 2)", 3.0),
    ("is_nan(log(f, ieee_divide(1, 0)))", True),
    ("round(n, 0, 'ROUND_HALF_EVEN')", D("2")),
    ("mod(n, 2)", D("0.5")),
    ("safe_multiply(f, 1e308)", None),
    ("least(i, f)", 2.5),
    ("-1 >> 1", 2**63 - 1),
    ("1 << 64", 0),
    ("range_bucket(i, [0, 7, 9])", 2),
    ("iferror(div(i, 0), -1)", -1),
    (" * ".join(["f"] * 30), pytest.approx(2.5**30)),
]

CASTS = [
    ("cast(d as string format 'Day, DD MONTH')", "Wednesday, 31 JANUARY"),
    ("cast(cast(s as bytes format 'utf-8') as string format 'hex')", "4bc3b66c6e"),
    ("cast(cast('6f6b' as bytes format 'hex') as string format 'ascii')", "ok"),
    ("cast(f as int64)", 3),
    ("cast(-n as int)", -3),
    ("cast('12' as int64)", 12),
    ("safe_cast('1.5' as int64)", None),
    ("safe_cast(s as int64)", None),
    ("safe_cast(concat('1', '.5') as int64)", None),
    ("cast(true as int64)", 1),
    ("safe_cast('1_0' as float64)", None),
    ("safe_cast('t' as bool)", None),
    ("safe_cast('2024-01-31 10:00:00' as date)", None),
    ("safe_cast('2024-01-31 10:00:00 PM' as timestamp)", None),
    ("cast('2024-01-31 10:00:00-8' as timestamp)", utc(2024, 1, 31, 18)),
    ("cast(f * 4e19 as numeric)", D("1e20")),
    ("cast(f * 4e14 as string)", "1e+15"),
    ("cast(time '01:00:00.5' as string)", "01:00:00.500"),
    ("cast(d as string format 'DD Mon YYYY')", "31 Jan 2024"),
    ("cast(struct(1 as x, 2 as y) as struct<y int64, x int64>).y", 1),
    ("cast(n * 4 as string)", "10"),
    ("cast(n as string)", "2.5"),
    ("cast(f * 2 as string)", "5"),
    ("cast(d as string)", "2024-01-31"),
    ("cast(ts as string)", "2024-01-31 23:30:15+00"),
    ("cast(s as bytes)", "Köln".encode()),
    ("cast('é' as bytes)", "é".encode()),
    ("cast(cast(s as bytes) as string)", "Köln"),
    ("safe.parse_date('%Y-%m-%d', s)", None),
    ("safe.parse_date('%d.%m.%Y', '02.01.2013')", dt.date(2013, 1, 2)),
    ("safe.ln(0)", None),
    ("safe.ln(i - 7)", None),
    ("safe.parse_date('%Y', lower(s))", None),
    ("safe_cast(b'\\xff' as string)", None),
    ("safe.substr(s, 2, 1)", "ö"),
]

STRINGS = [
    ("net.host('https://me@Shop.example:8443/a?next=http://b')", "Shop.example"),
    ("net.host('http://[fe80::2]:80')", "[fe80::2]"),
    ("net.host('/basket')", None),
    ('"text"', "text"),
    (r"'it\'s \\ \n'", "it's \\ \n"),
    (r"'\u00e9\x41'", "éA"),
    (r"r'\d'", "\\d"),
    (r"b'\x00\xff'", b"\x00\xff"),
    ("concat(s, null)", None),
    ("concat(s, ' ', n)", "Köln 2.5"),
    ("length(s)", 4),
    ("byte_length(s)", 5),
    ("substr(s, 0, 2)", "Kö"),
    ("substr(s, -2)", "ln"),
    ("substr(s, -9, 2)", "Kö"),
    ("trim('\\t a \\n')", "a"),
    ("lpad('7', i, '0')", "0000007"),
    (r"'a_c' like r'a\_c'", True),
    (r"'abc' not like r'a\_c'", True),
    ("split('a,b')[offset(1)]", "b"),
    (r"regexp_extract('Braund, Mr. Owen', r', (\w+)\.')", "Mr"),
    (r"regexp_extract(s, r'\d+')", None),
    (r"regexp_replace('a1b2', r'(\d)', r'<\1>')", "a<1>b<2>"),
    ("regexp_contains(s, 'öl')", True),
    ("to_hex(md5('a'))", "0cc175b9c0f1b6a831c399e269772661"),
    ("format('%04d', i)", "0007"),
    ("initcap('ab cd')", "Ab Cd"),
    ("upper('Straße')", "STRASSE"),
    ("s || ' ' || s", "Köln Köln"),
    ("split('', ',')", [""]),
    ("instr('banana', 'an', -1)", 4),
    ("instr('abc', '', -1)", 4),
    (r"substr(b'\xff\x00a', 2)", b"\x00a"),
    ("regexp_extract('a1b2', '[a-z]([0-9])', 1, 2)", "2"),
    ("regexp_extract_all('a1b22', '[0-9]*')", ["", "1", "", "22"]),
    ("regexp_extract_all(s, '^')", [""]),
    ("s like any ('x%', 'K%')", True),
    ("contains_substr(s, 'KÖL')", True),
    ("soundex('Robert')", "R163"),
    ("to_base64(sha1(''))", "2jmj7l5rSw0yVb/vlWAYkK/YBwk="),
    ("format('%t|%t|%t|%t', s, -1, cast(null as string), 1.0)", "Köln|-1|NULL|1.0"),
    ('format("%\'d|%.2f|%-5s|%t", 1234567, n, s, a)', "1,234,567|2.50|Köln |[10, 20]"),
    ("format('%T', d)", 'DATE "2024-01-31"'),
    # One for each way through the hash.
    ("farm_fingerprint(left(repeat('abcdéfghijk', 30), 0))", -7286425919675154353),
    ("farm_fingerprint(left(repeat('abcdéfghijk', 30), 3))", 2640714258260161385),
    ("farm_fingerprint(left(repeat('abcdéfghijk', 30), 6))", 7510510536202578691),
    ("farm_fingerprint(left(repeat('abcdéfghijk', 30), 12))", -3789273384128368380),
    ("farm_fingerprint(left(repeat('abcdéfghijk', 30), 20))", 2526122337944477593),
    ("farm_fingerprint(left(repeat('abcdéfghijk', 30), 50))", -7868328518662593769),
    ("farm_fingerprint(left(repeat('abcdéfghijk', 30), 150))", -5808290349635271870),
]

DATES = [
    ("date_add(d, interval 1 month)", dt.date(2024, 2, 29)),
    ("date_add('2024-01-31', interval -1 day)", dt.date(2024, 1, 30)),
    ("date_sub(d, interval i - 6 week)", dt.date(2024, 1, 24)),
    ("date_add(d, interval 1 quarter)", dt.date(2024, 4, 30)),
    ("d + 1", dt.date(2024, 2, 1)),
    ("d - i", dt.date(2024, 1, 24)),
    ("d - date '2024-01-01'", dt.timedelta(days=30)),
    ("cast(ts - timestamp '2024-01-30' as string)", "0-0 0 47:30:15"),
    ("cast(interval '1 5:30' day to minute as string)", "0-0 1 5:30:0"),
    ("datetime_add(d, interval 1 day)", dt.datetime(2024, 2, 1)),
    ("datetime(ts, '+05:30')", dt.datetime(2024, 2, 1, 5, 0, 15)),
    ("timestamp('2024-10-27 02:30:00', 'Europe/Berlin')", utc(2024, 10, 27, 0, 30)),
    ("string(ts) || string(j.x)", "2024-01-31 23:30:15+00é"),
    ("string(ts, '+01:00')", "2024-02-01 00:30:15+01"),
    ("parse_time('%H:%M:%E*S', '04:05:06.1234567')", dt.time(4, 5, 6, 123456)),
    ("parse_date('%d %b %Y', '3Feb2024')", dt.date(2024, 2, 3)),
    ("safe.parse_date('%F', '0000-01-01')", None),
    ("safe_cast('2016-12-31 23:59:60' as timestamp)", utc(2017, 1, 1)),
    ("cast(interval 1 month / 19 as string)", "0-0 1 13:53:41.052631"),
    ("last_day(date '9999-12-01')", dt.date(9999, 12, 31)),
    ("last_day(d, week(monday))", dt.date(2024, 2, 4)),
    ("date_diff(date '2024-02-04', d, isoweek)", 0),
    ("timestamp_bucket(ts, interval 15 minute)", utc(2024, 1, 31, 23, 30)),
    ("format_date('%Y-Q%Q', d)", "2024-Q1"),
    ("format_timestamp('%R%Ez', ts, 'Asia/Kolkata')", "05:00+05:30"),
    ("format_datetime('%E3S', dt)", "15.123"),
    ("parse_date('%b %e', 'feb 3')", dt.date(1970, 2, 3)),
    ("parse_timestamp('%FT%H:%M:%E*S%Ez', '2024-01-31T01:00:00+01:00')", utc(2024, 1, 31)),
    ("date '2024-01-31' + 1", dt.date(2024, 2, 1)),
    ("date_trunc(d, month)", dt.date(2024, 1, 1)),
    ("date_trunc(d, week)", dt.date(2024, 1, 28)),
    ("date_trunc(d, week(thursday))", dt.date(2024, 1, 25)),
    ("date_trunc(d, isoweek)", dt.date(2024, 1, 29)),
    ("date_trunc(dt, day)", dt.datetime(2024, 1, 31)),
    ("datetime_add(dt, interval 30 minute)", dt.datetime(2024, 2, 1, 0, 0, 15, 123456)),
    ("timestamp_sub(ts, interval 1 day)", utc(2024, 1, 30, 23, 30, 15)),
    ("timestamp_trunc(ts, hour)", utc(2024, 1, 31, 23)),
    ("timestamp_trunc(ts, day, 'Europe/Berlin')", utc(2024, 1, 31, 23)),
    ("last_day(date '2024-02-03')", dt.date(2024, 2, 29)),
    ("extract(week from date '2024-01-06')", 0),
    ("extract(week from date '2024-01-07')", 1),
    ("extract(week from date '2023-01-01')", 1),
    ("extract(week(monday) from date '2023-01-01')", 0),
    ("extract(isoweek from date '2023-01-01')", 52),
    ("extract(dayofweek from d)", 4),
    ("extract(millisecond from dt)", 123),
    ("extract(hour from ts at time zone 'Europe/Berlin')", 0),
    ("extract(date from ts at time zone 'Europe/Berlin')", dt.date(2024, 2, 1)),
    ("extract(time from dt)", dt.time(23, 30, 15, 123456)),
    ("date(ts)", dt.date(2024, 1, 31)),
    ("date(ts, 'Europe/Berlin')", dt.date(2024, 2, 1)),
    ("date(2024, i, 1)", dt.date(2024, 7, 1)),
    ("datetime(ts, 'Europe/Berlin')", dt.datetime(2024, 2, 1, 0, 30, 15)),
    ("datetime(d, time(1, 2, 3))", dt.datetime(2024, 1, 31, 1, 2, 3)),
    ("timestamp(datetime '2024-07-01 01:00:00', 'Europe/Berlin')", utc(2024, 6, 30, 23)),
    ("timestamp('2024-07-01T01:00:00+02')", utc(2024, 6, 30, 23)),
    ("timestamp_seconds(60)", utc(1970, 1, 1, 0, 1)),
    ("timestamp_millis(1000)", utc(1970, 1, 1, 0, 0, 1)),
    ("timestamp_micros(1000000)", utc(1970, 1, 1, 0, 0, 1)),
    ("unix_seconds(timestamp '1970-01-01 00:00:01.9')", 1),
    ("time(ts)", dt.time(23, 30, 15)),
    ("time(div(517, 100), mod(517, 100), 0)", dt.time(5, 17)),
    ("time_add(time '23:30:00', interval i hour)", dt.time(6, 30)),
    ("time_diff(time '10:00:00', time '09:15:00', minute)", 45),
    ("date_diff(date '2024-02-01', d, month)", 1),
    ("date_diff(date '2024-02-04', d, week)", 1),
    ("timestamp_diff(timestamp '2024-02-01 00:10:00', ts, hour)", 0),
    ("datetime_diff(datetime '2024-02-01 00:10:00', dt, day)", 1),
    ("format_date('%Y-%m %a %b', d)", "2024-01 Wed Jan"),
    ("format_date('%F', d)", "2024-01-31"),
    ("format_timestamp('%F %H:%M', ts, 'Europe/Berlin')", "2024-02-01 00:30"),
    ("format_time('%H%M', time '05:17:00')", "0517"),
    ("parse_time('%H%M', '0517')", dt.time(5, 17)),
    ("parse_timestamp('%Y-%m-%d %H', '2024-01-31 05')", utc(2024, 1, 31, 5)),
    ("parse_timestamp('%Y-%m-%d %H', '2024-01-31 05', 'Europe/Berlin')", utc(2024, 1, 31, 4)),
    ("parse_datetime('%Y-%m-%d %H', '2024-01-31 05')", dt.datetime(2024, 1, 31, 5)),
    ("generate_date_array('2024-01-01', d, interval 1 week)[offset(4)]", dt.date(2024, 1, 29)),
    ("generate_date_array(d, '2024-02-02')[ordinal(3)]", dt.date(2024, 2, 2)),
]

ARRAYS_AND_JSON = [
    ("[struct(1 as id, date '2024-01-01' as day), (2, '2024-01-02')][1].day", dt.date(2024, 1, 2)),
    ("[struct(1 as id, numeric '1' as price), (2, 0.1)][1].price", D("0.1")),
    ("json_value('{\"a\": NaN, \"b\": 1}', '$.b')", None),
    ("to_json_string(parse_json('[1e15, 1e-5]', wide_number_mode => 'round'))", "[1e+15,1e-05]"),
    ("safe.parse_json('[1e999]', wide_number_mode => 'round')", None),
    (
        """to_json_string(parse_json('[-0,[],["a",10]]', wide_number_mode => 'round'))""",
        '[0,[],["a",10]]',
    ),
    ("safe.parse_json('[[1],2', wide_number_mode => 'round')", None),
    ("a[0]", 10),
    ("a[ordinal(2)]", 20),
    ("a[safe_offset(2)]", None),
    ("a[safe_offset(-2)]", None),
    ("array_length(a)", 2),
    ("array_concat(a, null)", None),
    ("array_slice(a, -1, 5)", [20]),
    ("array_to_string([s, null], '-', '?')", "Köln-?"),
    ("generate_array(1, i, 3)", [1, 4, 7]),
    ("array(select as struct x, 1 as y from unnest(a) as x order by x desc)[0].x", 20),
    ("[struct(1 as x), struct(2 as y)][1].x", 2),
    ("(i, null) = (7, null)", None),
    ("json_query('{\"a\": [1.10]}', '$.a')", "[1.10]"),
    ("json_query('{\"a\": null}', '$.a')", None),
    ("json_value('{\"a\": 1.50}', '$.a')", "1.50"),
    ("json_value(s, '$.a')", None),
    ("float64(j.n)", 1.5),
    (
        "float64(parse_json('123456789012345678901', wide_number_mode => 'round'))",
        1.2345678901234568e20,
    ),
    ("lax_int64(j.n)", 2),
    ("json_type(j.z)", "null"),
    ("to_json_string(json_object('b', i, 'a', a))", '{"a":[10,20],"b":7}'),
    ("to_json_string(struct(n, ts, 1.0 as f))", '{"n":"2.5","ts":"2024-01-31T23:30:15Z","f":1}'),
    ("20 in unnest(a)", True),
    ("(select sum(x * i) from unnest(a) as x)", 210),
    ("(select o from unnest(a) as x with offset as o where x = 20)", 1),
    ("json_value(j, '$.x')", "é"),
    ("json_value(j, '$.x') = 'é'", True),
    ("json_value(j.x)", "é"),
    ("json_value(j.l[0].p)", "1"),
    ("json_value(j['x'])", "é"),
    ("json_value(j, '$.z')", None),
    ("json_value(j, '$.l')", None),
    ("json_value('{\"a\": [true]}', '$.a[0]')", "true"),
    ("cast(json_value(j, '$.n') as numeric)", D("1.5")),
    ("array_length(json_query_array(j, '$.l'))", 2),
    ("array_length(json_query_array(j.l))", 2),
    ("json_query_array(j, '$.x')", None),
    ("json_value_array(j, '$.v')[1]", "b"),
    ("json_value_array(j, '$.l')", None),
    ("(select max(json_value(e, '$.p')) from unnest(json_query_array(j, '$.l')) as e)", "1"),
    ("json_value(to_json(struct(i as k)).k)", "7"),
    ("to_json_string(nullif(i, 7))", "null"),
    ("(i, nullif(i, 7)) in (select as struct 7, cast(null as int64))", None),
    ("(i, 1) not in (select as struct 7, cast(null as int64))", None),
    ("(i, 1) not in (select as struct 8, cast(null as int64))", True),
    ("struct(i as p, 1 as q) in (select as struct 7 as q, 1 as p)", True),
    ("to_json_string(json_query(j, '$.v'))", '[1,"b"]'),
]

AGGREGATES = [
    ("sum(i)", 3),
    ("sum(1)", 3),
    ("sum(distinct i)", 3),
    ("sum(n)", D("0.000000005")),
    ("sum(f)", 1.5),
    ("avg(i)", 1.5),
    ("avg(n)", D("0.000000003")),
    ("avg(distinct f)", 0.75),
    ("avg(if(false, n, null))", None),
    ("sum(i) / count(*)", 1.0),
    ("sum(n) * 1.0 / count(n)", D("0.000000003")),
    ("coalesce(sum(n), 0.0)", D("0.000000005")),
    ("countif(i > 1)", 1),
    ("countif(cast(null as bool))", 0),
    ("logical_or(i > 1)", True),
    ("logical_and(i > 1)", False),
    ("any_value(if(i = 2, f, null))", 1.0),
    ("any_value(f having max i)", 1.0),
    ("max_by(f, i)", 1.0),
    ("max_by(s, i)", None),
    ("string_agg(s order by s desc limit 1)", "b"),
    ("array_concat_agg([i] order by i desc)", [2, 1, None]),
    ("approx_count_distinct(s)", 2),
    ("approx_quantiles(i, 1)", [1, 2]),
    ("percentile_cont(max(i), 0.5) over ()", 2.0),
    ("percentile_cont(max(i), 1 respect nulls) over ()", 2.0),
    ("min(f)", 0.5),
    ("string_agg(s, '-' order by s)", "a-b"),
    ("array_agg(s order by i limit 1)[offset(0)]", "a"),
    ("array_agg(s ignore nulls order by i desc limit 1)[offset(0)]", "b"),
    ("array_length(array_agg(distinct s ignore nulls))", 2),
    ("array_agg(i + abs(i) ignore nulls order by i)", [2, 4]),
    ("array_agg(distinct -abs(i) ignore nulls order by -abs(i) limit 1)", [-2]),
    ("array_agg(safe.ln(i - 1) ignore nulls)", [0.0]),
    ("var_pop(i)", 0.25),
    ("is_nan(var_pop(if(i = 1, ieee_divide(0, 0), null)))", True),
    ("sum(sum(i)) over ()", 3),
    ("avg(max(n)) over (order by 1 rows 2 preceding)", D("0.000000004")),
    ("countif(max(i) > 5) over ()", 0),
    ("array_agg(max(i)) over ()[offset(0)]", 2),
]


def check(result, expected):
    [(value,)] = result.fetchall()
    assert value == expected
    if isinstance(expected, dt.datetime):
        kind = "TIMESTAMP WITH TIME ZONE" if expected.tzinfo else "TIMESTAMP"
        assert str(result.description[0][1]) == kind
    elif type(expected) in DUCKDB_TYPES:
        assert str(result.description[0][1]) == DUCKDB_TYPES[type(expected)]


@pytest.mark.parametrize(("sql", "expected"), NUMBERS + CASTS + STRINGS + DATES + ARRAYS_AND_JSON)
def test_expression(run, sql, expected):
    check(run(f"select {sql} from {ROW}"), expected)


@pytest.mark.parametrize(("sql", "expected"), AGGREGATES)
def test_aggregate(run, sql, expected):
    run(f"create temp table if not exists sample as select r.* from {ROWS} as r")
    check(run(f"select {sql} from sample"), expected)


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("1 / 0", "Division by zero"),
        ("f / 0", "Division by zero"),
        ("n / 0", "Division by zero"),
        ("mod(i, 0)", "Division by zero"),
        ("div(i, 0)", "Division by zero"),
        ("9223372036854775807 + i", "Overflow"),
        ("(select sum(x) from unnest([9223372036854775807, 1]) as x)", "out of range"),
        ("cast('1.5' as int64)", "Bad INT64 value: 1.5"),
        ("a[offset(2)]", "index 2 is out of bounds"),
        ("if(i = 0, true, error('no good'))", "no good"),
        ("safe.ln(1 / (i - 7))", "Division by zero"),
        ("i * cast(i as string)", "does not support the supplied arguments"),
        ("f * 1e308", "Floating point overflow"),
        ("pow(-i, 0.5)", "no real result"),
        ("exp(i * 1000)", "Floating point overflow"),
        ("pow(n, 300.5)", "overflow"),
        ("date_add(d, interval 8000 year)", "out of range"),
        ("datetime(timestamp '9999-12-31 23:30:00', 'Europe/Berlin')", "out of range"),
        ("date '9999-12-31' + i", "out of range"),
        ("cast('2024/01/31' as date)", "Bad DATE value"),
        ("cast(s as bytes format 'ascii')", "Not ASCII"),
        ("lpad(s, 1, '')", "padding cannot be empty"),
        ("timestamp('2024-01-31 10:00:00+01', 'UTC')", "time zone of its own"),
        ("left(s, -1)", "cannot be negative"),
        ("parse_json('123456789012345678901')", "cannot round-trip"),
        ("int64(j.x)", "no INT64"),
        ("parse_date('%F', 'epoch')", "Could not parse"),
    ],
)
def test_fails_as_on_bigquery(run, sql, message):
    with pytest.raises(duckdb.Error, match=message):
        run(f"select {sql} from {ROW}").fetchall()


@pytest.mark.parametrize(
    ("sql", "construct"),
    [
        ("cast(i as bignumeric(40, 2))", "BIGNUMERIC"),
        ("list_sort(a)", "LIST_SORT"),
        ("st_buffer(st_geogpoint(1, 2), 3)", "ST_BUFFER"),
        ("net.domain(s)", "NET.DOMAIN"),
        ("s ilike 'k%'", "ILIKE"),
        ("left(s)", "LEFT with these arguments"),
        ("json_value(j, '$.l[*]')", "JSONPath"),
        ("array_agg(i having max f)", "HAVING in ARRAY_AGG"),
        ("safe.sum(i)", "SAFE"),
        ("date_trunc(d, week(someday))", "SOMEDAY"),
    ],
)
def test_refusal_names_the_construct_and_line(run, sql, construct):
    with pytest.raises(TranslationError, match=rf"{construct}[^\n]*\n  line 3: "):
        run(f"select\n  1,\n  {sql}\nfrom {ROW}")


def test_a_privacy_clause_is_refused_by_name(run):
    with pytest.raises(TranslationError, match="privacy clause is not supported"):
        run(f"select with aggregation_threshold options (threshold = 3) count(*) from {ROW}")


def test_safe_divide_stops_rather_than_lose_a_quotient(run):
    with pytest.raises(duckdb.Error, match="cannot divide two such large"):
        run("select safe_divide(numeric '4e27', numeric '5e27')")


def test_concat_takes_the_columns_of_a_wide_table(run):
    parts = ", ".join(f"s, '{number}'" for number in range(600))
    text = "".join(f"x{number}" for number in range(600))
    check(run(f"select concat({parts}) from (select 'x' as s)"), text)
    check(run(f"select concat({parts}, null, null) from (select 'x' as s)"), None)


@pytest.mark.parametrize("keys", [1, 31, 32, 500])
@pytest.mark.parametrize("around", ["{}", "[1,{}]"])
@pytest.mark.parametrize("mode", ["exact", "round"])
def test_the_first_of_two_equal_keys_counts_in_an_object_of_any_size(run, keys, around, mode):
    members = ",".join(f'"k{number:03}":2' for number in range(keys))
    given, kept = (around.format(f"{{{text}}}") for text in (f'{members},"k000":1', members))
    check(run(f"select to_json_string(parse_json('{given}', wide_number_mode => '{mode}'))"), kept)
