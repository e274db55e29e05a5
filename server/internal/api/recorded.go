package api

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/server/internal/admit"
	"github.com/firn-id/firn/server/internal/listen"
)

// A recorded answer is a line with this version, the status and the content type, and then the body.
const recordedFormat = "1"

var (
	recordedHead = regexp.MustCompile(`^` + recordedFormat + ` (2\d\d) ([ -~]+)\n`)

	errUnreadableAnswer = errors.New("the answer recorded for an Idempotency-Key is damaged, or not of format " + recordedFormat + "; upgrade firn")
)

// takeAnswer moves a handler's answer out of the response, into the form in which it is recorded.
func takeAnswer(ctx *fasthttp.RequestCtx) ([]byte, error) {
	response := &ctx.Response
	answer := bytes.NewBuffer(fmt.Appendf(nil, "%s %d %s\n", recordedFormat, response.StatusCode(), response.Header.ContentType()))
	err := response.BodyWriteTo(answer)
	response.ResetBody()
	listen.SendHeaderWithBody(ctx, false) // the batch that asked for that is gone
	return answer.Bytes(), err
}

// sendRecorded answers with what takeAnswer made, and takes over the slot of memory until it is sent.
func sendRecorded(response *fasthttp.Response, answer []byte, memory *admit.Slot) error {
	head := recordedHead.FindSubmatch(answer)
	if head == nil {
		return errUnreadableAnswer
	}
	status, _ := strconv.Atoi(string(head[1])) // three digits
	response.SetStatusCode(status)
	response.Header.SetContentTypeBytes(head[2])
	body := answer[len(head[0]):]
	response.SetBodyStream(&recordedBody{bytes.NewReader(body), *memory}, len(body))
	*memory = admit.Slot{}
	return nil
}

// recordedBody is a stream only because fasthttp closes one when it is done with it.
type recordedBody struct {
	*bytes.Reader
	admit.Slot
}

// SupportsBodyWriteTo makes fasthttp use WriteTo.
func (*recordedBody) SupportsBodyWriteTo() bool { return true }

// Close frees the body's memory.
func (b *recordedBody) Close() error {
	b.Release()
	return nil
}
