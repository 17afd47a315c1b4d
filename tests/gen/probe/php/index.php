<?php

declare(strict_types=1);

namespace Probe;

require __DIR__ . '/probe_qi.php';

final class Probe implements ProbeSteps
{
    public function echo(Call $call, Sample $sample): Sample
    {
        return $sample;
    }

    public function introduce(Call $call, Figure $figure, int $by): array
    {
        $facts = [$call->key, $call->attempt, $call->instance, $call->version, $call->deadline->format('Uv'), $call->token];
        return array_map('strval', [...$facts, $figure->value0 - $figure->value1 + $by]);
    }

    public function rest(Call $call): void
    {
        echo 'resting';
    }

    public function act(Call $call, string $how): Figure
    {
        if ($how === 'later') {
            file_put_contents('later.txt', "$call->key $call->attempt $call->token");
        }
        return match ($how) {
            'retry' => throw new Retry('busy', 2000),
            'fail' => throw new Failed('no such account'),
            'later' => throw new Later(),
            'misfit' => new FigureLabel("\xff", null),
            default => throw new \RuntimeException('boom'),
        };
    }

    public function drive(Call $call, string $url, string $token, string $name): array
    {
        [$daemon, $seen] = [new Daemon($url, $token), []];
        TALLY_FLOW->start($daemon, $name, new Tally(start: 2 ** 53));
        foreach ([$name, 'nobody'] as $instance) {
            try {
                TALLY_FLOW->result($daemon, $instance, 0);
            } catch (DaemonError $refusal) {
                $seen[] = $refusal->error;
            }
        }
        TALLY_AMOUNTS_INBOX->send($daemon, $name, 1, 'm');
        $reply = TALLY_QUESTIONS_INBOX->ask($daemon, $name, Colour::DarkBlue, 'q', 20_000);
        $result = TALLY_FLOW->result($daemon, $name, 20_000);
        return [...$seen, $reply->text, $reply->colour->value, (string) $result->value];
    }

    public function finish(Call $call, string $url, string $key, int $attempt, string $token): void
    {
        $earlier = new Call($key, $attempt, '', '', $call->deadline, $token);
        ACT_STEP->answer(new Daemon($url), $earlier, new FigureRect(2, 3));
    }
}

probeHandler(getenv('SECRET'), new Probe())->serve();
