from dataclasses import dataclass


@dataclass(frozen=True)
class Card:
    suit: str
    rank: int


@dataclass
class Hand:
    cards: list
    stake: float


def main():
    suits = ["clubs", "diamonds", "hearts", "spades"]

    def deal(n):
        return [Card(suits[(n + k) % 4], n * k % 5) for k in range(3)]

    hands = [Hand(deal(n), n % 3 * 0.5) for n in range(350)]
    alike = 0
    met = {}
    for ours in hands:
        for theirs in hands:
            if ours == theirs:
                alike += 1
            if (ours.stake, ours.cards[0].suit) == (theirs.stake, theirs.cards[1].suit):
                alike += 1
            card = ours.cards[2]
            if card in theirs.cards:
                met[card] = met.get(card, 0) + 1
    print(alike, len(met), sum(met.values()))
