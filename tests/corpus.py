"""Made-up tickets. The positives are about money, and every ticket names its own customer."""

import numpy as np
import pandas as pd

ENGLISH = (
    "refund invoice charged payment billing overdue",
    "password printer screen laptop network update",
    "the my is please help again today still with thanks",
)
CHINESE = (
    "退款 发票 扣费 付款 账单 欠费",
    "密码 打印 屏幕 电脑 网络 更新",
    "我的 请问 今天 还是 谢谢 帮忙",
)
MONEY = set(ENGLISH[0].split())


def tickets(count, seed=0, language=ENGLISH):
    """The documents, their true classes, and labels for half of the positives."""
    random = np.random.default_rng(seed)
    money, technical, filler = (words.split() for words in language)
    truth = random.random(count) < 0.3
    documents = []
    for positive in truth:
        words = [*random.choice(money if positive else technical, 2), *random.choice(filler, 5)]
        words.append("zq" + "".join(random.choice(list("abcdefghijklmnopqrstuvw"), 7)))
        documents.append((" " if language is ENGLISH else "").join(random.permutation(words)))
    return documents, truth, truth & (random.random(count) < 0.5)


def table(count, seed=0):
    """Tickets that are positive if they are about money, or if their amount is high."""
    documents, money, _ = tickets(count, seed)
    random = np.random.default_rng(seed + 1)
    high = random.random(count) < 0.15
    truth = money | high
    frame = pd.DataFrame(
        {
            "amount": (100 * high + 10 * random.random(count)).round(2),
            "channel": random.choice(["mail", "phone"], count),
            "ticket body": documents,
            "y": (truth & (random.random(count) < 0.5)).astype(int),
        }
    )
    return frame, truth
