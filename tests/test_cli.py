"""The command line, held to the API that it wraps."""

import json
import shlex
import shutil
import signal
import subprocess
import sys
import warnings
from math import inf

import numpy as np
import pandas as pd
import pytest
from examples import CASES, MODELS, awkward, car_table, cars, college, text_of
from typer.testing import CliRunner

import bnpost as bp
from bnpost.cli import sources
from bnpost.cli.commands import app
from bnpost.cli.terminal import attended
from bnpost.core.domain import Variable

COLLEGE = "college_plans.csv --counts count --ess 5 --roots SEX,SES --leaves CP"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(MODELS, tmp_path, dirs_exist_ok=True)
    shutil.copy(CASES / "sprinkler.bif", tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run(line, status=0, **options):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False, **options)
    assert result.exit_code == status, result.output
    return result


def fields(line):
    return json.loads(run(f"{line} --json").stdout, parse_constant=pytest.fail)


def test_a_file_with_no_header():
    line = f"query {CASES / 'no_header.data'} V4 --prior bdeu --ignore V1,V2,V3"
    assert "--header" in run(line, status=1).stderr
    assert "V4" in run(f"{line} --header 0").stdout


@pytest.mark.filterwarnings("always")
def test_only_its_own_warnings_are_printed_as_its_own(capsys):
    with attended():
        warnings.warn("old", DeprecationWarning, stacklevel=1)
        warnings.warn("soon", FutureWarning, stacklevel=1)
        warnings.warn("overflow", RuntimeWarning, stacklevel=1)
        warnings.warn("ours", bp.BnpostWarning, stacklevel=1)
    theirs, ours = capsys.readouterr().err.splitlines()
    assert theirs.startswith(__file__)
    assert theirs.endswith("RuntimeWarning: overflow")
    assert ours == "warning: ours"


def test_help_and_version_load_no_numerical_library():
    for words in (["--help"], ["report", "--help"], ["--version"]):
        command = [sys.executable, "-X", "importtime", "-m", "bnpost", *words]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        assert "bnpost" in done.stdout
        assert "typer" in done.stderr
        assert "numpy" not in done.stderr
    assert done.stdout.split() == ["bnpost", bp.__version__]


def test_report_with_questions(folder):
    asked = "--query 'CP | SEX=male, do(PE=high), IQ=low' --effect 'PE->CP' --sensitivity"
    result = run(f"report {COLLEGE} {asked} --no-check --save c.bnpost")
    assert result.stdout.split() == ["college_plans.html"]
    text = text_of(folder / "college_plans.html")
    answer = college().query("CP", given={"SEX": "male", "IQ": "low"}, do={"PE": "high"})
    assert text_of(answer._repr_html_()) in text
    assert text_of(college().effect("CP", cause="PE")._repr_html_()) in text
    assert "How much does the prior matter?" in text
    again = fields("report c.bnpost --no-check -o again.html --select 1 --title Again")
    assert sorted((e["parent"], e["child"]) for e in again["edges"]) == college().best.edges
    assert text_of(folder / "again.html").startswith("Again")


@pytest.mark.slow
def test_every_command_takes_regression_unless_a_table_prior_is_implied(folder):
    car_table(60)[["Weight", "Sold"]].to_csv("cars.csv", index=False)
    bare = run("report cars.csv --no-check --json --labels Sold=Bought --save cars.bnpost")
    assert "binned" not in bare.stderr
    assert bp.load_posterior("cars.bnpost").prior == bp.Regression()
    keys = {"report", "variables", "cases", "method", "edges", "check", "notes"}
    assert keys < json.loads(bare.stdout).keys()
    shaping = ["", "--bins Weight=3", "--method exact", "--select 1", "--structure 'Weight->Sold'"]
    for flags, prior in [*((each, bp.Regression()) for each in shaping), ("--ess 2", bp.BDeu(2))]:
        run(f"query cars.csv Sold {flags} --save asked.bnpost")
        assert bp.load_posterior("asked.bnpost").prior == prior


def test_a_bare_report_takes_tables_where_regression_refuses(folder):
    car_table(60)[["Weight"]].replace(car_table(60)["Weight"][0], inf).to_csv("c.csv", index=False)
    result = run("report c.csv --no-check --json")
    assert json.loads(result.stdout)["model"] == "BDeu"
    assert "Regression cannot apply" in result.stderr


@pytest.mark.slow
def test_values_ranges_and_lists_equal_the_api():
    cars().save("cars.bnpost")
    line = "query cars.bnpost Thrift --given Weight=1200..,Make=east+west,Tax=80.5"
    seen = {"Weight": pd.Interval(1200, inf, closed="both"), "Make": ["east", "west"], "Tax": 80.5}
    answer, found = cars().query("Thrift", given=seen), fields(line)
    assert found["mean"]["value"] == pytest.approx(answer.mean.value)
    assert found["matching"]["n"] == answer.matching.n
    assert f"Mean: {answer.mean!r}" in run(line).stdout
    found = fields("query cars.bnpost Thrift --cause Weight --baseline 1000 --to 1200,1500")
    effect = cars().effect("Thrift", cause="Weight", baseline=1000, to=[1200, 1500])
    assert [row["effect"] for row in found["means"]] == pytest.approx([*effect.means["effect"]])


@pytest.mark.parametrize(
    ("states", "typed", "meant"),
    [
        ((4, 5, 6), "4+6", [4, 6]),
        ((4, 5, 6), "..5", pd.Interval(-inf, 5, closed="both")),
        ((4, 5, 6), "-1.5 .. 5.5", pd.Interval(-1.5, 5.5, closed="both")),
        (("a", "b", "a+b", "1..2"), "a+b", "a+b"),
        (("a", "b", "a+b", "1..2"), "1..2", "1..2"),
    ],
)
def test_a_state_is_read_before_a_range_or_a_list(states, typed, meant):
    assert sources.finding(Variable("X", states), typed) == meant


def test_words_order_and_weights_reach_the_reader(folder):
    rows = [f"{i % 2},{['mid', 'low', 'top'][i % 3]},{1 + i % 4}" for i in range(40)]
    (folder / "w.csv").write_text("\n".join(["Ill,Level,w", *rows]))
    run(
        "query w.csv Ill --weights w --ordered Level=low,mid,top --labels 'Ill=Ill, or not' "
        "--state-labels Ill=0:well,1:ill --save w.bnpost"
    )
    post = bp.load_posterior("w.bnpost")
    ill, level = post._domain.variables
    assert (ill.title, ill.word(0), ill.word(1)) == ("Ill, or not", "well", "ill")
    assert (level.states, level.ordered) == (("low", "mid", "top"), True)
    assert post.n == pytest.approx(100**2 / 300)


def test_a_refused_extra_does_not_cost_the_page(folder):
    result = run("report college_plans.csv --counts count --prior k2 --sensitivity --no-check", 1)
    assert "The rest of the report is in college_plans.html" in result.stderr
    assert "Varying the prior was not done" in text_of(folder / "college_plans.html")


def test_report_of_a_network(folder):
    assert fields("report fraud.toml --query Fraud")["report"] == "fraud.html"
    assert "P(Fraud)" in text_of(folder / "fraud.html")


def test_cross_validation_reads_and_learns_as_the_report_does(folder):
    run(
        "report college_plans.csv --counts count --structure 'PE->CP' --no-check --ess 1 "
        "--cross-validate CP"
    )
    scores = bp.cross_validate(
        "college_plans.csv", "CP", structure=[("PE", "CP")], counts="count", prior=bp.BDeu(1)
    )
    assert scores.summary in text_of(folder / "college_plans.html")


@pytest.mark.slow
def test_check_runs_by_default_and_as_a_command(folder):
    pd.DataFrame({"Coin": ["heads"] * 65 + ["tails"] * 35}).to_csv("coin.csv", index=False)
    assert fields("report coin.csv --ess 10 --save coin.bnpost")["check"] == "agree"
    assert "Verdict: agree" in text_of(folder / "coin.html")
    checked = fields("check coin.bnpost -o check.html")
    assert {each["verdict"] for each in checked["comparisons"]} == {"agree"}
    assert checked["summary"] in text_of(folder / "check.html")


def test_query_equals_the_api():
    found = fields(f"query {COLLEGE} CP IQ --given SEX=male,SES=low --do PE=high --level 0.8")
    seen = {"SEX": "male", "SES": "low"}
    table = college().query(["CP", "IQ"], given=seen, do={"PE": "high"}, level=0.8).table
    assert [tuple(row.pop("states").values()) for row in found["answer"]] == list(table.index)
    assert found["answer"] == table.to_dict("records")
    assert found["given"] == seen


def test_effect_equals_the_api():
    found = fields(f"query {COLLEGE} CP --cause PE --baseline low")
    effect = college().effect("CP", cause="PE", baseline="low")
    assert [row["effect"] for row in found["effect"]] == effect.table["effect"].tolist()
    assert found["no_path"] == effect.no_path


def test_query_of_a_network_prints_the_answer_alone():
    assert "0.000653" in run("query fraud.toml Fraud --given Jewelry=yes").stdout
    estimate = fields("query sprinkler.bif Wet --weighting")["answer"][0]
    assert estimate["probability"] == pytest.approx(0.6471, abs=5 * estimate["error"])


def test_reading_options_reach_the_reader(folder):
    rows = [f"{i};{i},5;{'abq'[i % 3]};{i % 2};{'xy'[i % 2] * (i % 5 > 0)}" for i in range(60)]
    (folder / "t.txt").write_text("\n".join(["Id;Size;Kind;Flag;Gap", *rows]), encoding="utf-16")
    result = run(
        "query t.txt Flag --json --given Size=12 --encoding utf-16 --separator ';' --decimal , "
        "--ignore Id --bins Size=10,30 --states Kind=b,a,c --na-values q --missing-as-state '*' "
        "--structure 'Size->Flag->Gap' --prior k2 --seed 7 --save t.bnpost"
    )
    post = bp.load_posterior("t.bnpost")
    assert post.states["Size"] == ["<10", "10 to <30", ">=30"]
    assert post.states["Kind"][:3] == ["b", "a", "c"]
    assert post.cases.complete
    assert (post.prior, post.seed, "Id" in post.variables) == (bp.K2(), 7, False)
    assert post.best.edges == [("Flag", "Gap"), ("Size", "Flag")]
    assert [row["states"] for row in json.loads(result.stdout)["answer"]] == [
        {"Flag": 0},
        {"Flag": 1},
    ]


def test_knowledge_reaches_the_learner():
    run(
        "query college_plans.csv CP --counts count --tiers SEX,SES --tiers IQ,PE --max-parents 2 "
        "--required 'PE->CP' --forbidden 'SEX->IQ, SEX->SES' --expert 'SES->IQ' --penalty 2 "
        "--edge-prior 'IQ->CP=0.9' --sparse --method exact --save k.bnpost"
    )
    post = bp.load_posterior("k.bnpost")
    assert post.constraints == bp.Constraints(
        tiers=[["SEX", "SES"], ["IQ", "PE"]],
        max_parents=2,
        required=[("PE", "CP")],
        forbidden=[("SEX", "IQ"), ("SEX", "SES")],
    )
    assert post.structure_prior == bp.StructurePrior(
        expert=[("SES", "IQ")], penalty=2, edges={("IQ", "CP"): 0.9}, sparse=True
    )


def test_a_network_file_gives_the_prior_and_the_structure():
    net = bp.load("fraud.toml")
    net.sample(30).to_csv("few.csv", index=False)
    found = fields(
        "query few.csv Gas --given Fraud=yes --prior fraud.toml --ess 10 --structure fraud.toml"
    )
    post = bp.fit(net.structure, "few.csv", prior=bp.BDe(net, 10))
    expected = post.query("Gas", given={"Fraud": "yes"}).probability
    assert [row["probability"] for row in found["answer"]] == expected.tolist()


def test_warnings_go_to_standard_error_as_typed(folder):
    rows = (f"{i * 1.37},{'ab'[i % 2]}" for i in range(100))
    (folder / "w.csv").write_text("\n".join(["[bold]x:smile:,B", *rows]))
    result = run("query w.csv B --json --prior bdeu")
    assert json.loads(result.stdout)["targets"] == ["B"]
    (warning,) = [line for line in result.stderr.splitlines() if line.startswith("warning: ")]
    assert "[bold]x:smile:" in warning
    assert "--bins" in warning


def test_a_terminal_gets_progress_bars():
    result = run(f"query {COLLEGE} CP --json", env={"FORCE_COLOR": "1", "TERM": "xterm"})
    assert "\x1b[" in result.stderr
    assert json.loads(result.stdout)["targets"] == ["CP"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("report absent.csv", "absent.csv"),
        ("report college_plans.csv -o ./college_plans.csv", "will not be written over"),
        ("report college_plans.csv --prior fraud.toml -o fraud.toml", "will not be written over"),
        ("report college_plans.csv -o a.bnpost --save a.bnpost", "different files"),
        ("report college_plans.csv --save a.csv", "ends in .bnpost"),
        ("report college_plans.csv -o nowhere/a.html", "no folder"),
        ("report fraud.toml --ess 5", "--ess cannot apply"),
        ("report fraud.toml --cross-validate Gas", "needs the table"),
        ("check fraud.toml", "not a network"),
        ("lecture -o nowhere/a.html", "no folder"),
        (f"report {COLLEGE} --query 'CP | PE=hihg' --save a.bnpost", "Did you mean 'high'"),
        (f"report {COLLEGE} --effect PE-", "edges in quotes"),
        (f"report {COLLEGE} --structure 'PE->CP'", "--leaves, --roots cannot apply"),
        (f"query {COLLEGE} CP --prior k2", "--ess cannot apply"),
        (f"query {COLLEGE} CP --prior flat", "regression, bdeu, k2, bge or a network file"),
        (f"query {COLLEGE} CP --method exat", "Did you mean 'exact'"),
        (f"query {COLLEGE} CP --bins IQ", "a name and a value"),
        (f"query {COLLEGE} CP --edge-prior 'IQ->CP=high'", "needs a number"),
        (f"query {COLLEGE} CP --prior regression", "--ess cannot apply"),
        (f"report {COLLEGE} --target Cp", "Did you mean 'CP'"),
        (f"report {COLLEGE} --folds 3", "needs --cross-validate"),
        (f"report {COLLEGE} --state-labels CP=going", "STATE:WORDS"),
        ("report fraud.toml --target Gas", "not a network"),
        ("query fraud.toml Fraud --to yes", "needs --cause"),
        ("query fraud.toml Frud", "Did you mean 'Fraud'"),
        ("query fraud.toml Fraud --given Gas", "VARIABLE=STATE"),
        ("query fraud.toml Fraud --given Gas=yes --given Gas=no", "two states"),
        ("query fraud.toml Fraud --baseline yes", "needs --cause"),
        ("query sprinkler.bif Cloudy --given Sprinkler=off,Rain=no,Wet=yes", "Wet"),
    ],
)
def test_a_mistake_gets_a_sentence_and_changes_no_file(line, words, folder):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = run(line, status=1)
    assert result.stdout == ""
    assert words in result.stderr.partition("error: ")[2]
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_ctrl_c_leaves_no_traceback(monkeypatch):
    def interrupted(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(sources, "model", interrupted)
    assert run(f"report {COLLEGE}", status=130).stderr == "Interrupted.\n"


def test_any_name_can_be_typed():
    post = awkward()
    for name, states in post.states.items():
        for state in states:
            typed = f"{name} | {name}={state}, do({name}={state})"
            assert sources.question(typed, post._domain) == ([name], {name: state}, {name: state})
    assert sources.items(['"a,b", c', "d"]) == ["a,b", "c", "d"]


def test_a_page_that_cannot_be_written_is_refused_before_the_work(monkeypatch):
    monkeypatch.setattr(bp, "learn", lambda *_, **__: pytest.fail("The work began."))
    assert "nowhere" in run(f"report {COLLEGE} -o nowhere/page.html", status=1).stderr


@pytest.mark.crashes
def test_a_stage_that_crashed_leaves_the_page_and_an_error(folder, monkeypatch):
    monkeypatch.setattr(bp.Posterior, "check_fit", lambda *_, **__: 1 / 0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert "Checking the fit failed" in run(f"report {COLLEGE} --no-check", status=1).stderr
    assert "7 direct links" in text_of(folder / "college_plans.html")


def test_a_network_keeps_its_page_when_one_question_is_impossible(folder):
    given = "Wet=yes, Rain=no, Sprinkler=off"
    run(f"report sprinkler.bif --query 'Cloudy | {given}' -o page.html", status=1)
    assert "What it says" in text_of(folder / "page.html")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="It sends a POSIX signal.")
def test_ctrl_c_during_a_fit_ends_with_130():
    pd.DataFrame(np.random.default_rng(0).normal(size=(20_000, 30))).add_prefix("x").to_csv(
        "wide.csv", index=False
    )
    command = [sys.executable, "-m", "bnpost", "report", "wide.csv", "--target", "x0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as child:
        child.stderr.readline()  # The work has begun.
        child.send_signal(signal.SIGINT)
        assert "Traceback" not in child.communicate(timeout=120)[1]
    assert child.returncode == 130
