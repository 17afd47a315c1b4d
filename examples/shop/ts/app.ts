// The shop's steps in TypeScript, as a Fetch handler.
import { mkdir, writeFile } from "node:fs/promises";
import { setTimeout } from "node:timers/promises";
import { listen } from "./listen.ts";
import { type Call, type ShopSteps, shopHandler } from "./shop_qi.ts";

/** Stands in for a bank or a carrier. Like them, it keeps one entry for each key. */
async function record(call: Call, entry: string): Promise<void> {
  await mkdir("ledger", { recursive: true });
  await writeFile(`ledger/${call.key}`, `${call.instance}: ${entry}\n`);
  await setTimeout(1000 * Number(process.env.SHOP_DELAY_S ?? 0));
}

const steps: ShopSteps = {
  async charge(call, customer, cents) {
    if (cents > 100_000n) {
      return { kind: "Err", value: { kind: "Declined", value: "over the card's limit" } };
    }
    await record(call, `charged ${customer} ${cents}`);
    return { kind: "Ok", value: { id: call.key, cents } };
  },

  async refund(call, payment) {
    await record(call, `refunded ${payment.cents}`);
  },

  async ship(call, country, grams) {
    if (country === "AQ") {
      return { kind: "Err", value: { kind: "Undeliverable", value: { country } } };
    }
    await record(call, `shipped ${grams} g to ${country}`);
    return { kind: "Ok", value: `${country}-${call.key.slice(0, 8)}` };
  },
};

listen(Number(process.env.PORT ?? 8090), shopHandler(process.env.SHOP_SECRET ?? "", steps));
