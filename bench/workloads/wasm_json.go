// Encodes the same records as JSON, again and again.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
)

type record struct {
	Name   string         `json:"name"`
	Size   int            `json:"size"`
	Share  float64        `json:"share"`
	Tags   []string       `json:"tags"`
	Counts map[string]int `json:"counts"`
}

func main() {
	records := make([]record, 1000)
	for i := range records {
		records[i] = record{fmt.Sprintf("record <%d>", i), i * 977, float64(i) / 7,
			[]string{"first", "second"}, map[string]int{"a": i, "b": 2 * i}}
	}
	total := 0
	for rounds, _ := strconv.Atoi(os.Args[1]); rounds > 0; rounds-- {
		text, _ := json.Marshal(records)
		total += len(text)
	}
	fmt.Println(total)
}
