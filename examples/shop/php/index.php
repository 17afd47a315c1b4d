<?php

// The shop's steps in PHP, as an entry point.

declare(strict_types=1);

namespace Shop;

require __DIR__ . '/shop_qi.php';

/** Stands in for a bank or a carrier. Like them, it keeps one entry for each key. */
function record(Call $call, string $entry): void
{
    is_dir('ledger') || mkdir('ledger');
    if (!file_put_contents("ledger/$call->key", "$call->instance: $entry\n")) {
        throw new Retry('the ledger cannot be written');
    }
    sleep((int) getenv('SHOP_DELAY_S'));
}

final class Steps implements ShopSteps
{
    public function charge(Call $call, string $customer, int $cents): Result
    {
        if ($cents > 100_000) {
            return new Err(new ProblemDeclined("over the card's limit"));
        }
        record($call, "charged $customer $cents");
        return new Ok(new Payment(id: $call->key, cents: $cents));
    }

    public function refund(Call $call, Payment $payment): void
    {
        record($call, "refunded $payment->cents");
    }

    public function ship(Call $call, string $country, int $grams): Result
    {
        if ($country === 'AQ') {
            return new Err(new ProblemUndeliverable($country));
        }
        record($call, "shipped $grams g to $country");
        return new Ok("$country-" . substr($call->key, 0, 8));
    }
}

shopHandler((string) getenv('SHOP_SECRET'), new Steps())->serve();
