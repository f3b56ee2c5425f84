"""Screened systematic reviews, each with one sentence of criteria.

A model wrote each sentence once, from the review's subject and before any result was seen.
"""

from pathlib import Path

import numpy as np
import polars as pl

MAIN = {
    "depression": "Animal models of depression: in vivo experiments that induce or measure "
    "depressive-like behaviour in rats, mice or other animals.",
    "software": "Systematic literature reviews, mapping studies and meta-analyses of empirical "
    "research in software engineering.",
    "adhd": "Clinical trials of the efficacy and safety of drugs such as methylphenidate, "
    "amphetamine and atomoxetine for attention deficit hyperactivity disorder.",
    "estrogens": "Clinical trials of estrogen therapy for menopausal symptoms such as hot "
    "flashes, or for bone density and fractures, in postmenopausal women.",
    "nsaids": "Clinical trials that compare the efficacy and safety of COX-2 inhibitors and other"
    " nonsteroidal anti-inflammatory drugs for arthritis or back pain.",
    "proton_pump": "Clinical trials that compare proton pump inhibitors for gastroesophageal "
    "reflux, peptic ulcer or the eradication of Helicobacter pylori.",
}
"""The reviews in DATA/text/review_NAME.csv.gz."""

FURTHER = {
    "ACEInhibitors": "Clinical trials of ACE inhibitors for mortality and cardiovascular events "
    "in hypertension, heart failure, myocardial infarction or nephropathy.",
    "Antihistamines": "Clinical trials that compare the efficacy and safety of newer "
    "antihistamines for allergic rhinitis or urticaria.",
    "AtypicalAntipsychotics": "Clinical trials that compare the efficacy and safety of atypical "
    "antipsychotics for schizophrenia, bipolar disorder or dementia.",
    "BetaBlockers": "Clinical trials of beta blockers for hypertension, angina, heart failure, "
    "myocardial infarction, arrhythmia, migraine or bleeding varices.",
    "CalciumChannelBlockers": "Clinical trials that compare calcium channel blockers for "
    "hypertension, angina, supraventricular arrhythmia or heart "
    "failure.",
    "OralHypoglycemics": "Clinical trials that compare sulfonylureas and other oral hypoglycemic "
    "drugs in adults with type 2 diabetes.",
    "Triptans": "Clinical trials that compare triptans for the relief of acute migraine in adults.",
    "UrinaryIncontinence": "Clinical trials that compare anticholinergic drugs for overactive "
    "bladder and urge incontinence in adults.",
    "Hamilton_2022": "Studies of the effect of songs on the second or foreign language learning "
    "of children and adolescents at school.",
    "Nagtegaal_2019": "Experiments on nudges, such as reminders and defaults, that lead "
    "healthcare professionals to practise evidence-based medicine.",
}
"""The reviews in FURTHER/NAME.csv, as the history of asreview/synergy-dataset has them."""

CRITERIA = MAIN | FURTHER


def read_review(name: str, root: Path, further: Path | None) -> tuple[pl.DataFrame, np.ndarray]:
    """The papers' titles, abstracts and any keywords, and which papers the review included."""
    path = root / "text" / f"review_{name}.csv.gz" if name in MAIN else further / f"{name}.csv"
    table = pl.read_csv(path, infer_schema=False).fill_null("")
    label = next(each for each in ("included", "label_included", "label") if each in table)
    return table.select("^(title|abstract|keywords)$"), (table[label] == "1").to_numpy()
