"""Which of the known formats most of a file's first lines fit. All files are tried at once: there can be thousands."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from logkin.base.text import decode_lines
from logkin.detection import scores
from logkin.log_formats import patterns
from logkin.log_formats.json_lines import other_keys
from logkin.log_formats.w3c import DIRECTIVE, Header
from logkin.log_formats.wrappers import WRAPPED, WRAPPERS, unwrap
from logkin.parsing.parse import MAX_LINE, Dialect, ParseOptions, guess, tidy

JSON_RECORDS = 200  # whose keys are looked at, of all the files together
# FTP servers such as ProFTPD write the common log format too. A web server answers these commands with a 400.
FTP_COMMAND = (
    r'\] "(?:USER|PASS|AUTH|PBSZ|PROT|SYST|FEAT|OPTS|CLNT|X?PWD|X?CWD|CDUP|TYPE|PASV|EPSV|PORT|EPRT|LIST|NLST|MLS[DT]'
    r'|SIZE|MDTM|REST|RETR|STOR|APPE|DELE|X?MKD|X?RMD|RNFR|RNTO|SITE|NOOP|QUIT)(?: [^"]*)?" (?:[1235][0-9]{2}|-) '
)


@dataclass(frozen=True)
class Fit:
    dialect: Dialect
    extras: tuple[str, ...]
    has_header: bool = False
    is_doubtful: bool = False  # another layout may fit better


def lines_of(texts: Sequence[bytes]) -> pl.DataFrame:
    """Each `line` that may be a record, with the position of its `file`."""
    texts = [text.removesuffix(b"\n") + b"\n" for text in texts]
    files = pl.DataFrame({"lines": [text.count(b"\n") for text in texts]}).with_row_index("file")
    sample = files.select(pl.col("file").repeat_by("lines").explode().drop_nulls())
    sample = sample.with_columns(line=decode_lines(b"".join(texts))).filter(pl.col("line").str.len_bytes() <= MAX_LINE)
    # Records that end in a bare CR make one long line, which must not pass for one record.
    return sample.filter(pl.col("line").str.count_matches("\r[^\r]") < 2)


def vote(texts: Sequence[bytes], sample: pl.DataFrame, parsing: ParseOptions) -> dict[int, Fit]:
    """For each file whose text has records. `sample` is the `lines_of` the texts."""
    fits = {}
    if not parsing.log_format or parsing.formats[0].escaping in ("w3c", "cloudfront"):
        fits = {number: fit for number, text in enumerate(texts) if (fit := _by_header(text))}
    if not parsing.log_format:
        sample = sample.filter(~is_ftp(pl.col("line")).over("file"))
    found = _formats_of(sample.filter(~pl.col("file").is_in(list(fits))), parsing)
    formats = [*parsing.formats, *parsing.last_resorts]
    votes = _counted(found, parsing)
    votes = votes.join(sample.filter(pl.col("line").str.contains("^[^#]")).group_by("file").len("lines"), on="file")
    dialects, extras, doubts = dict[int, Dialect](), dict[int, dict[str, None]](), set[int]()
    for number, position, bits, count, usual, lines in votes.sort(
        "len", "format", "wrappers", descending=[True, False, False]
    ).rows():
        format = formats[position]
        if number not in dialects:
            is_general = format.name in scores.GENERAL and not parsing.log_format
            if usual < scores.NEARLY_ALL * count or (is_general and 2 * count < lines):
                doubts.add(number)
            elif is_general:  # so that fields that are added later on are not passed over
                format = replace(format, open_ended=False)
            dialects[number] = Dialect(format, tuple(one for bit, one in enumerate(WRAPPERS) if bits >> bit & 1))
        extras.setdefault(number, {}).update(dict.fromkeys(() if format.json_signs else reversed(format.extras)))
    for position in (i for i in found["format"].unique().sort() if formats[i].json_signs):
        records = found.filter(format=position).group_by("file").head(max(1, JSON_RECORDS // len(texts)))
        keys = other_keys(records["line"], formats[position].json_keys)
        for number, key in keys.select(records["file"].gather(keys["row"]), "key").unique(maintain_order=True).rows():
            extras[number][key] = None
    return fits | {
        number: Fit(one, tuple(extras[number]), is_doubtful=number in doubts) for number, one in dialects.items()
    }


def is_ftp(lines: pl.Expr) -> pl.Expr:
    return lines.str.contains(FTP_COMMAND).mean() > 0.5


def _by_header(text: bytes) -> Fit | None:
    header = Header()
    for directive in DIRECTIVE.finditer(text) if b"#Fields:" in text else ():
        before = text[: directive.start()].rpartition(b"\n")[2]
        is_whole_line = not before.strip() and b"\r" not in directive[0].rstrip()
        if is_whole_line and (format := (header := header.after(directive)).format):
            return Fit(Dialect(format), tuple(format.extras), has_header=True)
    return None


def _counted(found: pl.DataFrame, parsing: ParseOptions) -> pl.DataFrame:
    """How many of a file's lines fit each format, and how many of those give no cause for doubt."""
    pieces = [found.clear().with_columns(usual=False)]
    for (position,), some in found.group_by("format"):
        is_exact = position < len(parsing.formats)
        is_checked = is_exact and not parsing.log_format
        usual = scores.are_usual(some["line"], parsing.formats[position]) if is_checked else bool(parsing.log_format)
        pieces.append(some.with_columns(usual=usual))
    return pl.concat(pieces).group_by("file", "format", "wrappers").agg(pl.len(), pl.col("usual").sum())


def _formats_of(sample: pl.DataFrame, parsing: ParseOptions) -> pl.DataFrame:
    """The lines that fit a format, unwrapped, with its position and a bit for each wrapper that they had."""
    left = sample.with_columns(line=tidy(sample["line"], wrapped=True), wrappers=pl.lit(0, pl.Int32))
    found = []
    for bit, wrapper in [(0, None), *enumerate(WRAPPERS)]:
        if wrapper:
            wrapped = left["line"].str.contains(f"^(?:{wrapper.prefix})")
            if not wrapped.any():
                continue
            left = left.with_columns(
                pl.col("wrappers") | wrapped.cast(pl.Int32) * 2**bit,
                line=tidy(unwrap(left["line"], [wrapper]), wrapped=True),
            )
        lines = tidy(left["line"])
        numbers = guess(lines, parsing.formats)
        for position, format in enumerate(parsing.last_resorts, len(parsing.formats)):
            if numbers.has_nulls() and not format.json_signs:
                fits = lines.str.contains(patterns.tolerant(format)[-1]) & ~lines.str.contains(WRAPPED)
                numbers = numbers.fill_null(pl.select(pl.when(fits).then(pl.lit(position, pl.UInt32))).to_series())
        found.append(left.with_columns(line=lines, format=numbers).drop_nulls("format"))
        left = left.filter(numbers.is_null())
        if left.is_empty():
            break
    return pl.concat(found)
