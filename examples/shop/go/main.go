// The shop's steps in Go, as an http.Handler.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"
	"time"

	"app/shop"
)

type (
	charged = shop.Result[shop.Payment, shop.Problem]
	shipped = shop.Result[string, shop.Problem]
)

// record stands in for a bank or a carrier. Like them, it keeps one entry for each key.
func record(call shop.Call, entry string) error {
	if err := os.MkdirAll("ledger", 0o755); err != nil {
		return err
	}
	err := os.WriteFile("ledger/"+call.Key, []byte(call.Instance+": "+entry+"\n"), 0o644)
	delay, _ := strconv.Atoi(os.Getenv("SHOP_DELAY_S"))
	time.Sleep(time.Duration(delay) * time.Second)
	return err
}

type steps struct{}

func (steps) Charge(_ context.Context, call shop.Call, customer string, cents int64) (charged, error) {
	if cents > 100_000 {
		return charged{Err: &shop.Problem{Declined: shop.Ptr("over the card's limit")}}, nil
	}
	err := record(call, fmt.Sprintf("charged %s %d", customer, cents))
	return charged{Ok: &shop.Payment{Id: call.Key, Cents: cents}}, err
}

func (steps) Refund(_ context.Context, call shop.Call, payment shop.Payment) error {
	return record(call, fmt.Sprintf("refunded %d", payment.Cents))
}

func (steps) Ship(_ context.Context, call shop.Call, country string, grams int64) (shipped, error) {
	if country == "AQ" {
		return shipped{Err: &shop.Problem{Undeliverable: &shop.ProblemUndeliverable{Country: country}}}, nil
	}
	err := record(call, fmt.Sprintf("shipped %d g to %s", grams, country))
	return shipped{Ok: shop.Ptr(country + "-" + call.Key[:8])}, err
}

func main() {
	handler, err := shop.NewShopHandler(os.Getenv("SHOP_SECRET"), steps{})
	if err != nil {
		log.Fatal(err)
	}
	port := os.Getenv("PORT")
	if port == "" {
		port = "8090"
	}
	log.Fatal(http.ListenAndServe("127.0.0.1:"+port, handler))
}
